"""Finds the rows of a log that belong to orders, and gives each its lines and its currency."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import LINE, file_of
from trodden.streams.files.formats.records.rows import as_text
from trodden.streams.files.formats.records.trackers import TRACKED
from trodden.streams.files.logs.items import ItemResolver
from trodden.streams.files.orders.columns import LINE_FIELDS, ORDER_NAMES
from trodden.streams.files.orders.money import DecimalMarks, currency_of, read_amount
from trodden.streams.files.table import ROUNDED, Table, first_filled, is_rounded, quoting
from trodden.streams.schemas.events import MAX_ID

IS_ORDER = pl.col("type").is_in(["purchase", "refund"])

# An export may have these only on an order's first row.
_SHARED = (
    *("order_id", "timestamp", "day", "type", "visitor_id", "email", "session_id", "currency"),
    *("order_status", "cancelled_at", "consent"),
)
MONEY = "price", "line_total", "value", "refunded"
_NUMBERS = "quantity", *MONEY
_LINES = pl.Schema({LINE: pl.Int64} | dict.fromkeys(LINE_FIELDS.names, pl.String))
UNPAID = r"(?i)^(wc-)?(cancell?ed|void(ed)?|failed|expired)$"
REFUNDED = r"(?i)^(wc-)?refunded$"
_NO_LIST = "is not a list of objects such as item_id, quantity and price"

_decode_lines = msgspec.json.Decoder(list[dict[str, Any] | str | int]).decode
_renamed = lru_cache(1024)(LINE_FIELDS.renamed)


class OrderRows:
    """Takes a log's chunks in order, and keeps what each says of how to read the rest."""

    def __init__(self, resolver: ItemResolver, marks: DecimalMarks, currency: str) -> None:
        self.marks, self.currency = marks, currency  # the site's
        self.found = False
        self.valued_by_line = set[int]()  # the files whose `value` differs within an order
        self._resolver = resolver
        self._last: list[pl.DataFrame] = []  # the previous chunk's last row

    def completed(self, table: Table) -> Table:
        """Give each row of an order what only its first row has, and a type if it has none."""
        table = table.blanking(*ORDER_NAMES)
        key = first_filled("order_name", "order_id")
        if not table.rows.select((key != "").any()).item():
            return table
        shared = table.rows.select(*_SHARED, key=key)
        given = pl.col(_SHARED).replace("", None)
        filled = given.forward_fill().over("key").fill_null("")
        both = pl.concat([*self._last, shared])
        both = both.with_columns(
            pl.when(pl.col("key") != "").then(filled).otherwise(pl.col(_SHARED))
        )
        self._last = [both.tail(1)]
        table = table.having(**both.tail(len(shared)).drop("key").to_dict())
        is_page = (pl.col("url") != "") & (first_filled("item_id", "sku", "items") == "")
        bought = (pl.col("type") == "") & (first_filled("order_id", "quantity") != "") & ~is_page
        return table.having(type=pl.when(bought).then(pl.lit("purchase")).otherwise("type"))

    def checked(self, table: Table) -> pl.DataFrame:
        """Of rows that are all purchases or refunds, LINE and what `grouping` needs."""
        is_dated = pl.col("cancelled_at").str.contains("[1-9]")  # MySQL's no date is 0000-00-00
        unpaid = pl.col("order_status").str.contains(UNPAID) | is_dated
        unpaid &= pl.col("type") == "purchase"
        table = table.passing_over(unpaid, "rows of cancelled or voided orders")
        too_long = pl.col("order_id").str.len_chars() > MAX_ID
        table = table.without(too_long, quoting("order_id", f"is over {MAX_ID} characters"))
        table, unread = _with_lines(table.without_rounded("order_id"))
        lines = self._with_amounts(self._named(unread))
        by_row = lines.group_by(LINE).agg(
            pl.col("fault").drop_nulls().first(),
            pl.col("currency").max(),
            pl.col("negative").all(),
            mixed=pl.col("currency").replace("", None).drop_nulls().n_unique() > 1,
            lines=pl.struct("item_id", "variant_id", "quantity", "price", "line_total"),
        )
        joined = table.rows.rename({"currency": "given"}).join(by_row, LINE, maintain_order="left")
        table = table._replace(rows=joined.rename({"currency": "code", "given": "currency"}))
        table = table.without(pl.col("fault").is_not_null(), pl.col("fault"))
        rows = table.without(pl.col("mixed"), pl.lit("its items have several currencies")).rows
        self._note(rows, lines)
        return rows.select(
            *(LINE, "order_id", "lines", "value", "refunded", "negative"),
            currency="code",
            returned=pl.col("order_status").str.contains(REFUNDED),
            whole=first_filled("items", *{TRACKED} & {*rows.columns}) != "",
        )

    def _named(self, lines: Table) -> pl.DataFrame:
        """The item is the catalogue's, and the variant what the row called it."""
        rows = lines.blanking(*_NUMBERS, "item_name")
        rows = rows.blanking("item_id", "sku", unless=self._resolver)
        named = rows.having(sku=pl.col("sku").str.strip_prefix("'"), url=pl.lit("")).rows
        named = named.with_columns(product=self._resolver.products_of(named))
        given, item = first_filled("sku", "item_id"), pl.col("product")
        variant = pl.when((given != item) & (given.str.len_chars() <= MAX_ID)).then(given)
        named = named.with_columns(item_id=item, variant_id=variant.fill_null(""))
        too_long = quoting("item_id", f"is over {MAX_ID} characters")
        return named.with_columns(
            fault=pl.when(item.str.len_chars() > MAX_ID)
            .then(too_long)
            .when(is_rounded("item_id"))
            .then(quoting("item_id", ROUNDED))
        )

    def _with_amounts(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Add the currency, the sign and any fault, reading each distinct cell only once."""
        faults, symbols, signs = [pl.col("fault")], [pl.col("currency")], []
        for name in _NUMBERS:
            amounts = {it: read_amount(it) for it in lines[name].unique() if it}
            unread = [text for text, it in amounts.items() if not it.readings]
            faults.append(pl.when(pl.col(name).is_in(unread)).then(quoting(name, "is no number")))
            negative = [text for text, it in amounts.items() if it.is_negative]
            signs += [pl.col(name).is_in(negative)] * (name != "refunded")
            shown = {text: it.symbol for text, it in amounts.items() if it.symbol}
            if shown and name in MONEY:
                symbols.append(pl.col(name).replace_strict(shown, default=""))
        lines = lines.with_columns(
            currency=pl.concat_str(symbols, separator="\n"), negative=pl.any_horizontal(signs)
        )
        codes, reasons = {}, {}
        for spelled in lines["currency"].unique():
            try:
                codes[spelled] = currency_of(tuple(spelled.split("\n")), self.currency)
            except ValueError as error:
                reasons[spelled] = str(error)
        spelling = pl.col("currency")
        faults.append(spelling.replace_strict(reasons, default=None, return_dtype=pl.String))
        code = spelling.replace_strict(codes, default="", return_dtype=pl.String)
        return lines.with_columns(fault=pl.coalesce(faults), currency=code)

    def _note(self, rows: pl.DataFrame, lines: pl.DataFrame) -> None:
        self.found |= not rows.is_empty()
        self.marks.note(lines.select(LINE, *_NUMBERS))
        valued = rows.filter(pl.col("value") != "", pl.col("items") == "")
        order = file_of(pl.col(LINE)), "visitor_id", "order_id", "type", "timestamp"
        values = valued.group_by(order).agg(pl.col("value").n_unique())
        self.valued_by_line.update(values.filter(pl.col("value") > 1)[LINE])


def _with_lines(table: Table) -> tuple[Table, Table]:
    """The rows whose `items` can be read, and their lines. A row with no list is one line."""
    listed, faulty = [], []
    for line, text in table.rows.filter(pl.col("items") != "").select(LINE, "items").iter_rows():
        try:
            listed += [{LINE: line} | fields for fields in listed_in(text)]
        except (ValueError, RecursionError, InputError):
            faulty.append(line)
    table = table.without(pl.col(LINE).is_in(faulty), quoting("items", _NO_LIST))
    of_the_row = table.rows.select(LINE, "value", "refunded", "currency")
    lines = pl.DataFrame(listed, _LINES).fill_null("")
    own = table.rows.select(_LINES.names()).join(lines, LINE, "anti")
    rows = pl.concat([own, lines]).join(of_the_row, LINE, maintain_order="left")
    return table, table._replace(rows=rows)


def listed_in(text: str) -> Iterator[dict[str, str]]:
    """It is a JSON list, or a list as the readers join one: of objects, or of ids."""
    if text.startswith("{"):
        text = "[" + text.replace("}|{", "},{") + "]"
    for line in _decode_lines(text) if text.startswith("[") else text.split("|"):
        fields = line if isinstance(line, dict) else {"item_id": line}
        named = zip(_renamed(tuple(fields)), fields.values(), strict=True)
        yield {name: as_text(it).strip() for name, it in named if name}
