"""Reads a log of any length, checks its events, and sorts them by time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import polars as pl
from xxhash import xxh3_64_hexdigest, xxh3_128

from trodden.models.arrivals import lifetime
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import bare
from trodden.streams.files.formats.sources import explained
from trodden.streams.files.logs.columns import LOG_COLUMNS, with_types
from trodden.streams.files.logs.items import ItemResolver
from trodden.streams.files.logs.moves import with_moves
from trodden.streams.files.logs.outliers import DateRange
from trodden.streams.files.logs.spool import Spool
from trodden.streams.files.logs.timeline import Timeline
from trodden.streams.files.logs.times import HOUR, OFFSET, Calendar
from trodden.streams.files.logs.visitors import as_guests, is_implausible, with_visitors
from trodden.streams.files.table import Table, first_filled, quoting, read_tables
from trodden.streams.schemas.events import LAST_TIME, MAX_ID
from trodden.streams.schemas.items import Item

BY_VISITOR = pl.col("visitor_id").hash()

_IDS = ("id", "visitor_id", "item_id", "session_id")
_OF_OTHER_EVENTS = ("search", "feedback", "bought")  # each is null for a view
_DATES = pl.Schema({"item_id": pl.String, "published": pl.Int64, "expires": pl.Int64})
_NO_TIME = quoting("timestamp", "is not a time from 1970 on")
_IS_VIEW = pl.col("type") == "view"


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
        self._spool.add(rows)

    def parts(self) -> Iterator[Timeline]:
        times = "time", pl.col("time").alias("ingestion_time")
        fields = "id", "visitor_id", "item_id", *times, "session_id", *_OF_OTHER_EVENTS
        return (Timeline(rows.sort("time", LINE).select(fields)) for rows in self._spool.parts())

    def ids(self) -> Iterator[pl.DataFrame]:
        """The events in the order of `parts`, with the ids by which they may have come live."""
        fields = "time", "visitor_id", "id", "event_id"
        return (rows.sort("time", LINE).select(fields) for rows in self._spool.parts())

    def whole(self) -> Timeline:
        return Timeline(pl.concat(part.rows for part in self.parts()))

    def digest(self) -> str:
        """The same for any file that holds the same events, however it spells them."""
        digest = xxh3_128()
        for part in self.parts():
            for rows in part.digested().iter_slices():
                digest.update(rows.write_csv(include_header=False).encode())
        return digest.hexdigest()


def read_log(
    path: Path, items: Sequence[Item] = (), feedback_types: Sequence[str] = ()
) -> Timeline:
    """All of a log in memory."""
    return scan_log(path, items, feedback_types).whole()


def scan_log(
    path: Path,
    items: Sequence[Item] = (),
    feedback_types: Sequence[str] = (),
    chosen: Mapping[str, str] = {},
    pattern: str | None = None,
    *,
    whole_items: Callable[[], Iterable[Item]] | None = None,
) -> Log:
    """`items` are the catalogue, and `chosen` and `pattern` are --column and --pattern.

    If `items` lack their attributes, `whole_items` is called once a search's filters need them.
    """
    account, calendar, resolver = Account(path), Calendar(), ItemResolver(items, pattern)
    catalogue = cache(lambda: SearchIndex(whole_items() if whole_items else items))
    by_visitor, dates, names_items, total = Spool(BY_VISITOR), DateRange(), False, 0
    for table in read_tables(account, LOG_COLUMNS.choosing(chosen)):
        table = _timed(with_types(with_visitors(table), feedback_types), calendar)
        rows = _checked(table, resolver, catalogue)
        names_items |= rows.select((_IS_VIEW & ~pl.col("by_url")).any()).item()
        total += len(rows)
        dates.count(rows)
        by_visitor.add(rows)

    with explained(path):
        time = calendar.settled()
    dates.settle(time)
    log = Log(account, items)
    for rows in by_visitor.parts():
        table = Table(rows, account).having(time=time, timestamp=pl.col("date").fill_null(""))
        table = dates.applied(table.without(pl.col("time").is_null(), _NO_TIME))
        if is_implausible(int((rows["visitor_id"] == "0").sum()), total):
            table = as_guests(table, pl.col("visitor_id") == "0")  # or else 0 is a real id
        if resolver.by_path and names_items:  # or a product and its page would be two items
            table = table.passing_over(pl.col("by_url"), "pages, which need --catalog or --pattern")
        log.has_ids |= table.rows.select((first_filled("id", "event_id") != "").any()).item()
        if len(rows := _identified(table)):
            log.add(rows)
    account.require_usable(log.events)
    return log


def _timed(table: Table, calendar: Calendar) -> Table:
    table = table.without(pl.col("timestamp") == "", pl.lit("it has no timestamp"))
    in_milliseconds = "timeframe" in {
        bare(source) for name, source in table.account.columns if name == "timestamp"
    }
    if in_milliseconds:
        undated = (pl.col("day") == "") & pl.col("timestamp").str.contains(OFFSET)
        table = table.without(undated, pl.lit("it has no day for its timeframe"))
    days, texts = table.rows["day"], table.rows["timestamp"]
    with explained(table.account.path):
        if (days != "").any():
            times = calendar.split_on(days, texts, in_milliseconds=in_milliseconds)
        else:
            times = calendar.split(texts)
    table = table.having(**times.to_dict())
    return table.without(pl.col("time").is_null() | (pl.col("time") > LAST_TIME), _NO_TIME)


def _checked(
    table: Table, resolver: ItemResolver, catalogue: Callable[[], SearchIndex]
) -> pl.DataFrame:
    """What can be told of each row without the others."""
    table = table.blanking("id", "event_id", "url").blanking("item_id", "sku", unless=resolver)
    table = table.without(pl.col("visitor_id") == "", pl.lit("it has no visitor_id"))
    by_url = _IS_VIEW & (pl.col("item_id") == "") & (pl.col("sku") == "") & (pl.col("url") != "")
    item = pl.when(_IS_VIEW).then(resolver.items_of(table.rows)).otherwise(pl.lit(""))
    table = table.having(item_id=item, by_url=by_url, bought=_bought(table.rows, resolver))
    nameless = _IS_VIEW & (pl.col("item_id") == "")
    other_page = nameless & pl.col("by_url")
    table = table.passing_over(other_page, "pages that are no item (see --pattern)")
    table = table.without(nameless, pl.lit("it has no item_id"))
    for name in _IDS:
        too_long = pl.col(name).str.len_chars() > MAX_ID
        table = table.without(too_long, quoting(name, f"is over {MAX_ID} characters"))
        table = table.without_rounded(name)
    rows = with_moves(table, catalogue).rows
    return rows.select(LINE, *_IDS, "event_id", "time", "date", "type", *_OF_OTHER_EVENTS, "by_url")


def _bought(rows: pl.DataFrame, resolver: ItemResolver) -> pl.Series:
    """The item of each purchase that names one. Its URL is the checkout's, and names none."""
    bought, at = pl.Series(dtype=pl.String), (rows["type"] == "purchase").arg_true()
    bought = bought.extend_constant(None, len(rows))
    if len(at):
        named = resolver.items_of(rows[at].with_columns(url=pl.lit("")))
        usable = named.str.len_chars().is_between(1, MAX_ID)
        bought = bought.scatter(at.filter(usable), named.filter(usable))
    return bought


def _identified(table: Table) -> pl.DataFrame:
    """Give each row with no id a hash of its fields and of how many rows like it came before."""
    own = pl.col("id") != ""
    if table.rows.select(own.any()).item():
        table = table._replace(rows=table.rows.sort(LINE))
        repeated = own & ~pl.struct("visitor_id", "id").is_first_distinct()
        table = table.without(repeated, quoting("id", "repeats an earlier one of the same visitor"))
    rows = table.rows
    if not rows.select(own.all()).item():
        fields = pl.concat_str(
            "time", "visitor_id", "item_id", "session_id", "type", separator="\n"
        )
        hashes = _hashes(rows.select(fields + "\n0").to_series())
        if hashes.hash().n_unique() < len(hashes):  # far quicker than comparing the texts
            alike = hashes.is_duplicated().arg_true()
            occurrence = pl.col(LINE).rank("ordinal").over(fields) - 1
            texts = rows[alike].select(pl.concat_str(fields, occurrence, separator="\n"))
            hashes = hashes.scatter(alike, _hashes(texts.to_series()))
        rows = rows.with_columns(id=pl.when(own).then("id").otherwise(hashes))
    return rows.select(LINE, *_IDS, "event_id", "time", *_OF_OTHER_EVENTS)


def _hashes(texts: pl.Series) -> pl.Series:
    slices = texts.cast(pl.Binary).to_frame().iter_slices(50_000)
    return pl.concat(
        pl.Series(list(map(xxh3_64_hexdigest, it.to_series().to_list()))) for it in slices
    )
