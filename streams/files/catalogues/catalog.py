"""Reads a file of items."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, count
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec
import polars as pl
from msgspec.structs import replace

from trodden.models.errors import InputError
from trodden.streams.catalogue.index import price_feature
from trodden.streams.files.account import LINE, Account
from trodden.streams.files.catalogues.dates import DATE_NAMES, dates_in
from trodden.streams.files.catalogues.embeddings import embeddings_in, numbers_in
from trodden.streams.files.catalogues.platforms.product import Product
from trodden.streams.files.catalogues.shops import as_products, shop_format_of, with_shop_ids
from trodden.streams.files.columns import ColumnNames, bare
from trodden.streams.files.table import Table, read_table
from trodden.streams.schemas.events import MAX_ID, moment
from trodden.streams.schemas.items import MAX_ITEM_BYTES, Item

_FIELDS = "item_id", "title", "categories", "page_of", "url", "image", "price", "variants"
_COLUMNS = ColumnNames(
    (),
    _FIELDS,
    {
        "title": ["product_title", "product_name", "item_name", "name", "movie_title"],
        "categories": [
            *("category", "product_type", "product_category"),
            *("category_path", "category_name", "genres", "genre"),
        ],
        "url": ["link", "product_url", "permalink"],
        "image": ["image_link", "image_url", "image_src", "product_image_url"],
        "price": ["variant_price"],
        "variants": ["skus", "variant_ids"],
    },
    keep_others=True,
)
_BY_CELLS = *DATE_NAMES, "embedding"  # unless the user chooses, a name alone does not tell these
_BEST_IDS = "productid", "id", "sku"
_AT_ONCE = 20_000  # rows
_FOOTER = r"(?i)^((grand |sub)?totals?|sum|[`-]+):?$"

_Numbered: TypeAlias = Iterator[tuple[int, Item]]  # each with its line


class Catalog(NamedTuple):
    items: list[Item]
    account: Account


def read_catalog(path: Path, chosen: Mapping[str, str] = {}, *, ids_matter: bool = True) -> Catalog:
    """Of rows with the same id the last one holds, as it would in the topic."""
    table, sources = _read(path, chosen)
    account = table.account
    account.require_usable(len(table.rows))
    table, embeddings = embeddings_in(table, sources.get("embedding"))
    price_name = price_feature(*(source for _, source in account.columns))
    shop = shop_format_of(account)
    extras = dates_in(table, sources).with_columns(table.rows[LINE], embedding=embeddings)
    if shop:
        table = _without_bad_ids(with_shop_ids(table, shop))
        extras = _of_products(table.rows, extras, rows_are_whole=shop.rows_are_whole)
        found = _shop_items(as_products(table, shop), price_name, account)
    else:
        if (table.rows["item_id"] == "").all():
            table = _with_other_ids(table, ids_matter)
        parts = list(_without_bad_ids(table).rows.iter_slices(_AT_ONCE))
        found = _items(parts, price_name, account)
    del table  # whose parts are then freed as their items are made
    items: dict[str, Item] = {}
    for item in _completed(found, extras, account):
        if earlier := items.get(item.item_id):
            item.variants = tuple(dict.fromkeys(earlier.variants + item.variants))
            account.passed_over["rows whose id comes again"] += 1
        items[item.item_id] = item
    account.require_usable(len(items))
    return Catalog(list(items.values()), account)


def _read(path: Path, chosen: Mapping[str, str]) -> tuple[Table, dict[str, str]]:
    """Also return the table's column for each of _BY_CELLS that is chosen, or "" for none."""
    columns = _COLUMNS._replace(optional=(*_FIELDS, *_BY_CELLS)).choosing(chosen)
    wanted = [name for name in _BY_CELLS if chosen.get(name)]
    table = read_table(path, columns._replace(optional=(*_FIELDS, *wanted)))
    rows, account = table.blanking("url", "image", "price")
    sources = {name: "" for name in _BY_CELLS if name in chosen}
    for name in wanted:
        # It takes its own name back: a date is a feature too, and `published` may be a shop's.
        source = next(source for it, source in account.columns if it == name)
        sources[name] = source if source not in (*_FIELDS, *rows.columns) else f"{name} cells"
        rows = rows.rename({name: sources[name], f"{name} column": name}, strict=False)
    return Table(rows, account), sources


def _of_products(rows: pl.DataFrame, extras: pl.DataFrame, *, rows_are_whole: bool) -> pl.DataFrame:
    """Give each row its product's. A product is there while any of its variants is."""
    dates = pl.col("published").min(), pl.col("expires").max()
    merged = [pl.col("embedding").filter(pl.col("embedding") != "").first().fill_null("")]
    for name, date in zip(DATE_NAMES, dates, strict=True):
        is_open = pl.col(name).is_null().any() & rows_are_whole
        merged.append(pl.when(~is_open).then(date))
    joined = rows.select(LINE, "item_id").join(extras, LINE, maintain_order="left")
    return joined.with_columns(it.over("item_id") for it in merged)


def _completed(found: _Numbered, extras: pl.DataFrame, account: Account) -> Iterator[Item]:
    """Add the dates and the embedding of each item's line."""
    has_date = pl.any_horizontal(pl.col(DATE_NAMES).is_not_null())
    extras = extras.filter(has_date | (pl.col("embedding") != ""))
    rows, embeddings = dict(zip(extras[LINE], count())), extras["embedding"]
    dates = [extras[name].to_list() for name in DATE_NAMES]
    for line, item in found:
        if (row := rows.get(line)) is None:
            yield item
            continue
        published, expires = (None if it[row] is None else moment(it[row]) for it in dates)
        try:
            numbers = numbers_in(embeddings[row])
            item = replace(item, published=published, expires=expires, embedding=numbers)
            yield _checked(item) if numbers else item
        except ValueError as error:
            account.reject_line(line, str(error))


def _without_bad_ids(table: Table) -> Table:
    item_id, empty = pl.col("item_id"), pl.concat_str("title", "categories") == ""
    table = table.without(item_id == "", pl.lit("it has no item_id")).without_rounded("item_id")
    like_footer = item_id.str.contains(_FOOTER)
    is_variant = item_id.is_in(item_id.filter(like_footer & ~empty).implode())
    return table.without(empty & like_footer & ~is_variant, pl.lit("it is a footer, not an item"))


def _shop_items(products: Iterable[Product], price_name: str, account: Account) -> _Numbered:
    for product in products:
        try:
            yield product.row.line, _checked(product.as_item(price_name))
        except ValueError as error:
            account.reject_line(product.row.line, str(error))


def _items(parts: list[pl.DataFrame], price_name: str, account: Account) -> _Numbered:
    """It empties the list."""
    header = parts[0].columns if parts else []
    skus = [name for name in header if bare(name) == "sku"]
    # The price stays among the features too.
    features = [it for it in header if it == "price" or it not in (*_FIELDS, *skus, LINE)]
    names = [price_name if it == "price" else it for it in features]
    size = pl.sum_horizontal(pl.col(pl.String).str.len_bytes())

    while parts:
        part = parts.pop(0)
        columns = {column.name: _shared(column) for column in part}
        groups = [columns[it] for it in (*_FIELDS, *skus)], [columns[it] for it in features]
        each = (zip(*group, strict=True) for group in groups)
        sizes = part.select(size).to_series().to_list()
        for line, length, fields, cells in zip(columns[LINE], sizes, *each, strict=True):
            try:
                item = _item(fields, dict(compress(zip(names, cells, strict=False), cells)))
                yield line, item if length <= MAX_ID else _checked(item)  # the lowest limit
            except ValueError as error:
                account.reject_line(line, str(error))


def _shared(column: pl.Series) -> list[Any]:
    """Equal cells become one object."""
    cells = column.to_list()
    if column.n_unique() > 0.8 * len(cells):  # there is little to gain
        return cells
    return list(map(dict[Any, Any]().setdefault, cells, cells))


def _item(fields: tuple[str, ...], attributes: dict[str, str]) -> Item:
    item_id, title, categories, page_of, url, image, price, variants, *skus = fields
    item = Item(item_id, title, categories, attributes, page_of)
    item.url, item.image, item.price = url or None, image or None, price or None
    if variants or skus:
        codes = dict.fromkeys([*map(str.strip, variants.split("|")), *skus])
        item.variants = tuple(it for it in codes if it not in ("", item_id))
    return item


def _checked(item: Item) -> Item:
    if len(record := msgspec.json.encode(item)) > MAX_ITEM_BYTES:
        raise ValueError(f"it is larger than {MAX_ITEM_BYTES // 1024} KiB")
    msgspec.json.decode(record, type=Item)
    return item


def _with_other_ids(table: Table, ids_matter: bool) -> Table:
    rows, account = table
    column = _other_id_column(rows)
    if not column and ids_matter:
        raise InputError(
            f"{account.path}: there is no column item_id, and no other tells the rows apart. "
            "Name one with --column item_id=COLUMN in `catalog load`, or rename it."
        )
    account.columns.pop((column, column), None)
    account.columns = {("item_id", column or "the line"): None} | account.columns
    ids = pl.col(column or LINE).cast(pl.String)
    return Table(rows.with_columns(item_id=ids).drop(column, strict=False), account)


def _other_id_column(rows: pl.DataFrame) -> str:
    """A column named like an id, or else the first, if no two rows share a value in it."""
    best = [name for it in _BEST_IDS for name in rows.columns if bare(name) == it]
    named = [name for name in rows.columns if re.search(r"(?i)(id|sku|code)$", name)]
    for name in [*best, *named, rows.drop(LINE).columns[0]]:
        ids = rows[name].filter(rows[name] != "")
        if name not in _COLUMNS.optional and len(ids) and (name in best or ids.is_unique().all()):
            return name
    return ""
