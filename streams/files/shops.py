"""Turns the rows of a Shopify export or a Google Merchant feed, one a variant, into products."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from models.tightening.quantities import read_amounts
from streams.files.account import LINE
from streams.files.columns import bare
from streams.files.table import Table

Row = dict[str, str]

_MERCHANT_FEATURES = "brand color size material pattern gender age_group condition availability"
_SHOPIFY_CODES = "Variant SKU", "SKU", "Variant ID", "Variant Barcode", "Barcode", "ID"


class _Variants:
    """The rows of one product. Columns are named in any spelling."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    def each(self, *names: str) -> list[str]:
        cells = (row.get(bare(name)) for name in names for row in self._rows)
        return list(dict.fromkeys(filter(None, cells)))

    def first(self, *names: str) -> str:
        return next(iter(self.each(*names)), "")

    def lowest_price(self) -> str:
        prices = self.each("price")
        amounts = read_amounts(prices, np.ones(len(prices))) if len(prices) > 1 else None
        if amounts is None:
            return self.first("price")
        return prices[int(np.argmin(np.nan_to_num(amounts.numbers, nan=np.inf)))]


def as_products(table: Table) -> Table:
    """Any other table is returned as it is."""
    account = table.account
    names = {bare(source) for _, source in account.columns}
    if names & {"handle", "urlhandle"} and names & {"variantsku", "variantprice", "option1name"}:
        account.recognised("Shopify export", {"item_id": "Handle", "variants": "SKUs and barcodes"})
        return _grouped(table, ["Handle", "URL handle"], _shopify)
    if "id" in names and (names & {"imagelink", "itemgroupid"} or "XML feed" in account.formats):
        account.recognised("Merchant feed", {"item_id": "item_group_id or id", "variants": "id"})
        return _grouped(table, ["item_group_id", "id"], _merchant)
    return table


def _grouped(table: Table, keys: list[str], product: Callable[[str, _Variants], Row]) -> Table:
    groups = defaultdict[str, list[Row]](list)
    lines: dict[str, int] = {}
    for row in table.rows.iter_rows(named=True):
        line, cells = row.pop(LINE), {bare(name): text for name, text in row.items() if text}
        if item_id := _Variants([cells]).first("item_id", *keys):
            groups[item_id].append(cells)
            lines.setdefault(item_id, line)
        else:
            table.account.reject_line(line, f"it has no {' or '.join(keys)}")
    table.account.require_usable(len(groups))
    products = [
        product(item_id, _Variants(rows))
        | {"item_id": item_id, "page_of": "", LINE: lines[item_id]}
        for item_id, rows in groups.items()
    ]
    return table._replace(rows=pl.DataFrame(products, infer_schema_length=None).fill_null(""))


def _shopify(handle: str, rows: _Variants) -> Row:
    options = {
        rows.first(f"Option{it} Name").lower(): "|".join(rows.each(f"Option{it} Value"))
        for it in "123"
        if rows.first(f"Option{it} Name") not in ("", "Title")  # a product without options
    }
    published = rows.first("Published", "Published on online store").lower() != "false"
    active = rows.first("Status").lower() in ("", "active")
    kinds = rows.each("Product Category", "Google Shopping / Google Product Category")
    return options | {
        "title": rows.first("title"),
        "categories": _paths([rows.first("Type"), rows.first("categories"), *kinds]),
        "url": f"/products/{handle}",
        "image": rows.first("image", "Variant Image"),
        "price": rows.lowest_price(),
        # Shopify puts an apostrophe before digits, so that a spreadsheet keeps their zeros.
        "variants": "|".join(code.removeprefix("'") for code in rows.each(*_SHOPIFY_CODES)),
        "vendor": rows.first("Vendor"),
        "tags": "|".join(map(str.strip, rows.first("Tags").split(","))),
        "description": _plain(rows.first("Body (HTML)", "Description")),
        "in_stock": "" if published and active else "false",
    }


def _merchant(_: str, rows: _Variants) -> Row:
    return {name: "|".join(rows.each(name)) for name in _MERCHANT_FEATURES.split()} | {
        "title": rows.first("title"),
        "categories": _paths(rows.each("categories", "google_product_category")),
        "url": rows.first("url"),
        "image": rows.first("image"),
        "price": rows.lowest_price(),
        "variants": "|".join(rows.each("id", "gtin", "mpn")),
        "description": _plain(rows.first("description")),
    }


def _paths(categories: Iterable[str]) -> str:
    """Google's categories may be given by number, which says nothing without its taxonomy."""
    return "|".join(dict.fromkeys(it for it in categories if it and not it.isdigit()))


def _plain(markup: str) -> str:
    text = re.sub(r"(?is)<(script|style)\b.*?(?:</\1>|\Z)|</?[a-z!][^<>]*>", " ", markup)
    return " ".join(html.unescape(text).split())
