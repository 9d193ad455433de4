"""Reads a file of items."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from streams.events import Item
from streams.files.table import LINE, Columns, Rejected, read_table, require_usable

MAX_ITEM_BYTES = 256 * 1024

_COLUMNS = Columns(("item_id",), ("title", "categories"), keep_others=True)


class Catalog(NamedTuple):
    items: list[Item]
    rejected: list[Rejected]


def read_catalog(path: Path) -> Catalog:
    """Of rows with the same id the last one holds, as it would in the topic."""
    rows, rejected = read_table(path, _COLUMNS)
    items = {}
    for row in rows.iter_rows(named=True):
        line = row.pop(LINE)
        fields = {name: row.pop(name) for name in (*_COLUMNS.required, *_COLUMNS.optional)}
        fields["attributes"] = {name: text for name, text in row.items() if text}
        try:
            if len(msgspec.json.encode(fields)) > MAX_ITEM_BYTES:
                raise ValueError(f"it is larger than {MAX_ITEM_BYTES // 1024} KiB")
            items[fields["item_id"]] = msgspec.convert(fields, Item)
        except ValueError as error:
            rejected.append(
                Rejected(line, str(error) if fields["item_id"] else "it has no item_id")
            )
    require_usable(path, len(items), rejected)
    return Catalog(list(items.values()), rejected)
