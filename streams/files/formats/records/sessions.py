"""Makes a record of each event in a record that holds a whole session."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from trodden.streams.files.account import MOST_IN_A_LINE, Account, within_line
from trodden.streams.files.columns import ColumnNames, bare
from trodden.streams.files.formats.records.fields import Fields, Numbered, at_path
from trodden.streams.files.formats.records.trackers import tracker_of

# A list of any other name, such as `purchases`, gives its name to its events that have no type.
_UNTYPED = "events", "hits", "batch", "actions", "interactions", "history", "items", "data"


class _Shape(NamedTuple):
    """What the names of a record's fields say of it."""

    is_timed: bool
    is_typed: bool
    is_event: bool  # it names an item or an order, so its lists are only details
    shared: dict[str, str]  # the fields that hold for all of its events, and their names there


class Sessions:
    def __init__(self, columns: ColumnNames) -> None:
        self._spellings = {name: set().union(*columns.spellings(name)) for name in columns.names}
        self._paths = [path for path in columns.chosen.values() if "." in path]
        self._time_path = columns.chosen.get("timestamp", "")
        self._shape = lru_cache(1024)(self._shape_of)

    def lists_in(self, record: Fields) -> list[str]:
        """The fields that list events. Those have a time each, as an order's lines have not."""
        if list not in map(type, record.values()) or "timestamp" not in self._spellings:
            return []
        shape = self._shape(tuple(record))
        if shape.is_event or tracker_of(record):
            return []
        return [
            name
            for name, it in record.items()
            if isinstance(it, list)
            and (name == "events" or not shape.is_typed)
            and ((name == "events" and not shape.is_timed) or (it and self._is_timed(name, it[0])))
        ]

    def unnested(self, records: Iterable[Numbered], account: Account) -> Iterator[Numbered]:
        """Any other record stays as it is."""
        for line, record in records:
            if not (lists := self.lists_in(record)):
                yield line, record
                continue
            events = [(name, event) for name in lists for event in record[name]]
            if not events:
                account.passed_over["sessions with no events"] += 1
            elif len(events) > MOST_IN_A_LINE:
                reason = f"it has over {MOST_IN_A_LINE:,} events. Write an event a line"
                account.reject_line(account.origin + line, reason)
                continue
            shared = self._shape(tuple(record)).shared
            session = {shared[name]: record[name] for name in shared if name not in lists}
            for number, (name, event) in enumerate(events, within_line(line)):
                if isinstance(event, dict):
                    yield number, self._merged(session, name, event)
                else:
                    account.reject_line(account.origin + number, f"one of its {name} is no object")

    def _merged(self, session: Fields, name: str, event: Fields) -> Fields:
        merged = session | event
        if self._paths and any(path.startswith(f"{name}.") for path in self._paths):
            merged[name] = event
        if name not in _UNTYPED and not self._shape(tuple(event)).is_typed:
            merged["type"] = name
        return merged

    def _is_timed(self, name: str, event: object) -> bool:
        if not isinstance(event, dict):
            return False
        path = self._time_path.removeprefix(f"{name}.")
        return self._shape(tuple(event)).is_timed or bool(at_path(event, path) or tracker_of(event))

    def _shape_of(self, fields: tuple[str, ...]) -> _Shape:
        def among(*names: str) -> list[str]:
            return [it for it in fields if any(bare(it) in self._spellings[n] for n in names)]

        own = {*among("timestamp", "type", "id", "event_id", "url")} - {*among("day")}
        shared = {it: it for it in fields if it not in own}
        if not among("session_id"):
            shared |= {it: "session_id" for it in fields if bare(it) == "id"}
        is_event = bool(among("item_id", "sku", "order_id"))
        return _Shape(bool(among("timestamp")), bool(among("type")), is_event, shared)
