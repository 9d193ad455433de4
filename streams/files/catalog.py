"""Reads a file of items."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from streams.events import Item
from streams.files.table import LINE, Columns, Rejected, read_table, require_usable

MAX_ITEM_BYTES = 256 * 1024

_COLUMNS = Columns(("item_id",), ("title", "categories", "category"), keep_others=True)
_FOOTER = r"(?i)^((grand |sub)?totals?|sum|`+):?$"


class Catalog(NamedTuple):
    items: list[Item]
    rejected: list[Rejected]


def read_catalog(path: Path) -> Catalog:
    """Of rows with the same id the last one holds, as it would in the topic."""
    item_id, bare = pl.col("item_id"), pl.concat_str(_COLUMNS.optional) == ""
    rows, rejected = (
        read_table(path, _COLUMNS)
        .without(item_id == "", pl.lit("it has no item_id"))
        .without(bare & item_id.str.contains(_FOOTER), pl.lit("it is a footer, not an item"))
    )
    items = {}
    for row in rows.iter_rows(named=True):
        line = row.pop(LINE)
        fields = {
            "item_id": row.pop("item_id"),
            "title": row.pop("title"),
            "categories": row.pop("categories") or row.pop("category"),
            "attributes": {name: text for name, text in row.items() if text},
        }
        try:
            if len(msgspec.json.encode(fields)) > MAX_ITEM_BYTES:
                raise ValueError(f"it is larger than {MAX_ITEM_BYTES // 1024} KiB")
            items[fields["item_id"]] = msgspec.convert(fields, Item)
        except ValueError as error:
            rejected.append(Rejected(line, str(error)))
    require_usable(path, len(items), rejected)
    return Catalog(list(items.values()), rejected)
