"""Reads a log of any length, checks its events, and sorts them by time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import polars as pl
from xxhash import xxh3_128

from trodden.models.arrivals import lifetime
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.files.account import LINE, Account
from trodden.streams.files.consent import REFUSED, WITHOUT_CONSENT
from trodden.streams.files.formats.sources import explained
from trodden.streams.files.logs.columns import LOG_COLUMNS, advice_on, with_types
from trodden.streams.files.logs.identity import identified
from trodden.streams.files.logs.items import ItemResolver
from trodden.streams.files.logs.outliers import DateRange
from trodden.streams.files.logs.rows import IDS, IS_VIEW, NO_TIME, checked, timed
from trodden.streams.files.logs.timeline import DETAILS, Timeline
from trodden.streams.files.logs.times import HOUR, Calendar
from trodden.streams.files.logs.visitors import (
    GUEST_ORDER,
    as_guests,
    as_own_visitors,
    is_implausible,
    with_visitors,
    without_emails,
)
from trodden.streams.files.orders.grouping import as_orders
from trodden.streams.files.orders.lines import IS_ORDER, OrderRows
from trodden.streams.files.orders.money import DecimalMarks
from trodden.streams.files.orders.sales import LoggedSales
from trodden.streams.files.spool import Spool
from trodden.streams.files.table import Table, first_filled, read_tables
from trodden.streams.schemas.items import Item

BY_VISITOR = pl.col("visitor_id").hash()

_ORDER_ROWS_AT_ONCE = 50_000  # grouping takes several times the memory of its rows
_DATES = pl.Schema({"item_id": pl.String, "published": pl.Int64, "expires": pl.Int64})
_KEPT = LINE, *IDS, "event_id", "time", *DETAILS, "order_id", "part"
_OF_ORDERS = pl.Schema({"order": pl.String, "order_id": pl.String, "part": pl.UInt32})
_OF_A_ROW = LINE, *IDS, "event_id", "time", "type", "search", "feedback", "carted"


class Log:
    """A log's usable events. Only a bounded number of them is in memory at a time."""

    def __init__(self, account: Account, items: Sequence[Item]) -> None:
        self.account = account
        self.events = self.visitors = self.views = 0
        self.catalogued = 0  # views of an item in the catalogue
        self.untimely = 0  # and of one that is not yet published, or has expired
        self.span: list[int] = []  # the first time and the last
        self.has_ids = False  # whether the file gives any event one
        self.on_the_hour = 0  # events, as all are whose date has no time of day
        self.busiest = 0, ""  # the most events of one visitor, and that visitor
        self.item_ids = pl.Series(dtype=pl.String)  # each that was viewed
        self.sales = LoggedSales()
        self._ungrouped = Spool(BY_VISITOR)
        self._catalogue = pl.Series([item.item_id for item in items], dtype=pl.String).implode()
        dated = [(it.item_id, *lifetime(it)) for it in items if it.published or it.expires]
        self._dates = pl.DataFrame(dated, _DATES, orient="row")
        self._spool = Spool(pl.col("time"))

    def add(self, rows: pl.DataFrame) -> None:
        """`rows` are all the events of some visitors."""
        viewed = rows["item_id"].filter(rows["item_id"] != "")
        self.events += len(rows)
        visitors = rows.group_by("visitor_id").len().select("len", "visitor_id")
        self.visitors += len(visitors)
        self.busiest = max(self.busiest, visitors.top_k(1, by=visitors.columns).row(0))
        self.on_the_hour += int((rows["time"] % HOUR == 0).sum())
        self.views += len(viewed)
        self.catalogued += int(viewed.is_in(self._catalogue).sum())
        is_timely = pl.col("time").is_between("published", "expires", closed="left")
        self.untimely += len(
            rows.select("item_id", "time").join(self._dates, "item_id").remove(is_timely)
        )
        self.item_ids = pl.concat([self.item_ids, viewed]).unique()
        times = [*self.span, *rows["time"].top_k(1), *rows["time"].bottom_k(1)]
        self.span = [min(times), max(times)]
        absent = (
            pl.lit(None, it).alias(name) for name, it in _OF_ORDERS.items() if name not in rows
        )
        self._spool.add(rows.with_columns(absent).select(_KEPT))

    @property
    def rows(self) -> int:
        """Of the file, that were neither rejected nor passed over."""
        return self.events - self.sales.events + self.sales.rows

    def items(self) -> pl.Series:
        """Each that was viewed, bought or refunded."""
        ordered = [*self.sales.purchases.items, *self.sales.refunds.items]
        return pl.concat([self.item_ids, pl.Series(ordered, dtype=pl.String)]).unique()

    def bought_in_catalogue(self) -> int:
        bought = pl.Series(list(self.sales.purchases.items), dtype=pl.String)
        return int(bought.is_in(self._catalogue).sum())

    def keep_ungrouped(self, rows: pl.DataFrame) -> None:
        """Keep those of the rows that `row_by_row` needs, before their orders are made."""
        is_new = (pl.col("type") == "refund") | pl.col("visitor_id").str.starts_with(GUEST_ORDER)
        self._ungrouped.add(rows.select(_OF_A_ROW).remove(is_new))

    def row_by_row(self) -> "Log":
        """A log with orders as release 0.1 read it, whose bookmarks go by that digest.

        Each purchase's row was an event that named no item. Refunds and guests were rejected.
        """
        log = Log(Account(self.account.path), ())
        for rows in self._ungrouped.parts():
            log.add(identified(Table(rows, log.account)))
        return log

    def parts(self) -> Iterator[Timeline]:
        times = "time", pl.col("time").alias("ingestion_time")
        fields = "id", "visitor_id", "item_id", *times, "session_id", *DETAILS
        return (Timeline(rows.select(fields)) for rows in self._sorted())

    def ids(self) -> Iterator[pl.DataFrame]:
        """The events in the order of `parts`, with the ids by which they may have come live."""
        fields = "time", "visitor_id", "id", "event_id", "feedback", "order_id"
        return (rows.select(fields) for rows in self._sorted())

    def _sorted(self) -> Iterator[pl.DataFrame]:
        """A refund follows any purchase of its instant, though an export may list it first."""
        ties = [pl.col("feedback").eq_missing("refund"), pl.col(LINE), pl.col("part")]
        keys = ties if self.sales.events else [pl.col(LINE)]
        return (rows.sort("time", *keys) for rows in self._spool.parts())

    def whole(self) -> Timeline:
        return Timeline(pl.concat(part.rows for part in self.parts()))

    def digest(self) -> str:
        """The same for any file that holds the same events, however it spells them."""
        digest = xxh3_128()
        for part in self.parts():
            for rows in part.digested().iter_slices():
                digest.update(rows.write_csv(include_header=False).encode())
        return digest.hexdigest()


def scan_log(
    path: Path,
    items: Sequence[Item] = (),
    feedback_types: Sequence[str] = (),
    chosen: Mapping[str, str] = {},
    pattern: str | None = None,
    *,
    whole_items: Callable[[], Iterable[Item]] | None = None,
    currency: str = "",
    types: Mapping[str, str] = {},
) -> Log:
    """`items` are the catalogue, and `chosen` and `pattern` are --column and --pattern.

    If `items` lack their attributes, `whole_items` is called once a search's filters need them,
    or an order's lines their titles. `currency` is the site's, and `types` is --type.
    """
    account, calendar = Account(path), Calendar()
    resolver = ItemResolver(items, pattern, whole_items or (lambda: items))
    orders = OrderRows(resolver, DecimalMarks(account), currency)
    catalogue = cache(lambda: SearchIndex(whole_items() if whole_items else items))
    by_visitor, dates, names_items, total = Spool(BY_VISITOR), DateRange(), False, 0
    columns = LOG_COLUMNS.choosing(chosen)
    for table in read_tables(account, columns):
        table = orders.completed(table)
        table = table.passing_over(pl.col("consent").str.contains(REFUSED), WITHOUT_CONSENT)
        table = with_types(with_visitors(table), feedback_types, types)
        rows = checked(timed(table, calendar), resolver, orders, catalogue)
        names_items |= rows.select((IS_VIEW & ~pl.col("by_url")).any()).item()
        total += len(rows)
        dates.count(rows)
        by_visitor.add(rows)

    if account.unknown_types:
        account.warnings.append(advice_on(list(account.unknown_types)))
    if pattern and "url" not in dict(account.columns.keys()):
        account.warnings.append(
            "--pattern is not used, since no column is the url. Choose it with --column url=COLUMN."
        )
    with explained(path):
        if account.fields and not total:  # records have no header that could have been checked
            columns.require([name for name, _ in account.columns], account.fields)
        time = calendar.settled()
    dates.settle(time)
    log = Log(account, items)
    for rows in by_visitor.parts():
        table = Table(rows, account).having(time=time, timestamp=pl.col("date").fill_null(""))
        table = dates.applied(table.without(pl.col("time").is_null(), NO_TIME))
        if is_implausible(int((rows["visitor_id"] == "0").sum()), total):
            table = as_guests(table, pl.col("visitor_id") == "0")  # or else 0 is a real id
            if "order_id" in rows.columns:
                table = as_own_visitors(table, IS_ORDER & (pl.col("visitor_id") == "0"))
        if resolver.by_path and names_items:  # or a product and its page would be two items
            table = table.passing_over(pl.col("by_url"), "pages, which need --catalog or --pattern")
        log.has_ids |= table.rows.select((first_filled("id", "event_id") != "").any()).item()
        if orders.found:
            log.keep_ungrouped(table.rows)
            with explained(path):
                table = _with_orders(table, orders, log.sales)
        if len(rows := identified(table)):
            log.add(rows)
    account.require_usable(log.events)
    return log


def _with_orders(table: Table, orders: OrderRows, sales: LoggedSales) -> Table:
    """Put an event in the place of each order's rows, and a hash in that of each e-mail address."""
    for name in "visitor_id", "session_id":
        hashed = without_emails(table.rows[name])
        if not hashed.equals(table.rows[name]):
            table.account.columns[name, "a keyed hash of each e-mail address"] = None
        table = table.having(**{name: hashed})
    if (rows := table.rows.filter(IS_ORDER)).is_empty():
        return table
    shares = rows.group_by(BY_VISITOR % (1 + len(rows) // _ORDER_ROWS_AT_ONCE), maintain_order=True)
    events = [as_orders(table._replace(rows=share), orders, sales) for _, share in shares]
    return table._replace(rows=pl.concat([table.rows.remove(IS_ORDER), *events], how="diagonal"))
