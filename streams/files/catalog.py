"""Reads a file of items."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from models.errors import InputError
from streams.events import Item
from streams.files.table import LINE, Columns, Rejected, read_table, require_usable

MAX_ITEM_BYTES = 256 * 1024

_COLUMNS = Columns((), ("item_id", "title", "categories", "category", "page_of"), keep_others=True)
_FOOTER = r"(?i)^((grand |sub)?totals?|sum|[`-]+):?$"


class Catalog(NamedTuple):
    items: list[Item]
    rejected: list[Rejected]
    id_column: str


def read_catalog(path: Path, *, ids_matter: bool = True) -> Catalog:
    """Of rows with the same id the last one holds, as it would in the topic."""
    table, id_column = read_table(path, _COLUMNS), "item_id"
    if (table.rows[id_column] == "").all():
        id_column = _other_id_column(table.rows)
        if not id_column and ids_matter:
            raise InputError(
                f"{path}: there is no column item_id, and the first does not tell the rows apart."
            )
        ids = pl.col(id_column or LINE).cast(pl.String)
        rows = table.rows.with_columns(item_id=ids).drop(id_column, strict=False)
        table = table._replace(rows=rows)
    item_id, bare = pl.col("item_id"), pl.concat_str("title", "categories", "category") == ""
    table = table.without(item_id == "", pl.lit("it has no item_id"))
    footer = bare & item_id.str.contains(_FOOTER)
    rows, rejected = table.without(footer, pl.lit("it is a footer, not an item"))
    items = {}
    for row in rows.iter_rows(named=True):
        line = row.pop(LINE)
        fields = {
            "item_id": row.pop("item_id"),
            "title": row.pop("title"),
            "categories": row.pop("categories") or row.pop("category"),
            "page_of": row.pop("page_of"),
            "attributes": {name: text for name, text in row.items() if text},
        }
        try:
            if len(msgspec.json.encode(fields)) > MAX_ITEM_BYTES:
                raise ValueError(f"it is larger than {MAX_ITEM_BYTES // 1024} KiB")
            items[fields["item_id"]] = msgspec.convert(fields, Item)
        except ValueError as error:
            rejected.append(Rejected(line, str(error)))
    require_usable(path, len(items), rejected)
    return Catalog(list(items.values()), rejected, id_column)


def _other_id_column(rows: pl.DataFrame) -> str:
    """A column named like an id, or else the first, if no two rows share a value in it."""
    named = [name for name in rows.columns if re.search(r"(?i)(id|sku|code)$", name)]
    for name in [*named, rows.columns[0]]:
        ids = rows[name].filter(rows[name] != "")
        if name not in _COLUMNS.optional and len(ids) and ids.is_unique().all():
            return name
    return ""
