"""Finds values in a record whose fields may be missing, or of another type than they should be."""

from collections.abc import Iterator
from typing import Any

import msgspec

Fields = dict[str, Any]
Numbered = tuple[int, Fields]  # with its line

ID_COLUMNS = "visitor_id", "session_id", "item_id"

_DEEPEST = 3  # levels of a record that a refusal names


def as_object(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def is_object(value: object) -> bool:
    """Such a value is no id, since some of its fields may change with each event."""
    match value:
        case dict() | [dict(), *_]:
            return True
    return False


def first_given(*values: object) -> object:
    """Zero is an amount, and GA4 writes `(not set)` for an id that it lacks."""
    for value in values:
        if value not in (None, "", "(not set)"):
            return value
    return None


def as_json(lines: object) -> str:
    return msgspec.json.encode(lines).decode() if lines else ""


def not_an_object(error: Exception) -> str:
    """Why a record is unusable. It names no byte, so that like faults are counted together."""
    cause = error.reason if isinstance(error, UnicodeDecodeError) else str(error)
    return f"it is not one JSON object ({cause.partition(' (byte')[0]})"


def at_path(record: Fields, path: str) -> Any:
    """The value at a path. A list on the way stands for its first object.

    >>> at_path({"products": [{"sku": "a"}, {"sku": "b"}]}, "products.sku")
    'a'
    """
    value: Any = record
    for key in path.split("."):
        value = _first_object(value).get(key)
    return value


def paths_in(record: Fields, depth: int = _DEEPEST) -> Iterator[str]:
    for key, value in record.items():
        if depth > 1 and (inner := _first_object(value)):
            yield from (f"{key}.{path}" for path in paths_in(inner, depth - 1))
        else:
            yield key


def _first_object(value: object) -> Fields:
    return as_object(value[0] if value and isinstance(value, list) else value)
