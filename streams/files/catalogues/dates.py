"""Finds when each of a catalogue's rows is published, and when it expires."""

from collections.abc import Mapping, Sequence

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import LINE
from trodden.streams.files.columns import bare
from trodden.streams.files.logs.times import DAY, OFFSET, Calendar
from trodden.streams.files.table import Table
from trodden.streams.schemas.events import LAST_TIME

# Best first. A release date is not among them, since what is not yet released can be ordered.
DATE_NAMES = {
    "published": """published published_at date_published published_date published_on
        published_time publish_date publish_at pub_date publication_date first_published_at
        post_date_gmt post_date valid_from""",
    "expires": """expires expires_at expires_on expiry expiry_date expiration_date expiration
        expiration_time expire_date date_expires valid_until valid_through valid_to""",
}

# Old books have dates too, but an item that expires in 1900 or as the epoch begins has no end.
_EARLIEST = {"published": -970 * 365 * DAY, "expires": DAY}
_NO_DATE = r"(?i)^(never|nat|-1|[0 :./-]*)$"
_LIKE_A_DATE = r"\d\D+\d+\D+\d"


def dates_in(table: Table, chosen: Mapping[str, str]) -> pl.DataFrame:
    """`published` and `expires` of each row, in epoch milliseconds or null.

    The cells decide whether a column has dates, since one named `published` may as well have years,
    or yes and no. `chosen` names the column of either, or "" for none.
    """
    columns = {name: _candidates(table, name, chosen) for name in DATE_NAMES}
    sources = dict.fromkeys(column for some in columns.values() for column in some)
    cells = table.blanking(*sources).rows.select(LINE, *sources)
    calendar, dates = Calendar(), {}
    try:
        # Either date may show whether the file puts the day or the month first.
        parts = {column: _split(calendar, cells[column]) for column in sources}
        times = {name: calendar.settled(_EARLIEST[name]) for name in DATE_NAMES}
    except InputError as error:
        raise InputError(
            f"{table.account.path}, in {' or '.join(sources)}: {error} To do without dates, "
            "rename the column or give --column published= --column expires= to `catalog load`."
        ) from None

    for name, time in times.items():
        if name == "expires":
            time += DAY * pl.col("is_day").cast(pl.Int64)  # its last day counts
        dates[name] = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        for column in columns[name]:
            known = parts[column].select("text", time=time.clip(upper_bound=LAST_TIME))
            found = cells[column].replace_strict(*known, default=None, return_dtype=pl.Int64)
            if not found.count() and name in chosen and len(known):
                raise InputError(
                    f"{table.account.path}: the column {column} has {known['text'][0][:40]!r} and "
                    f"no date. Write dates as 2024-01-31, or choose another for {name}."
                )
            if found.count():
                table.account.understood_too(name, column)
            dates[name] = dates[name].fill_null(found)
            unread = cells.filter(dates[name].is_null()).select(LINE, column)
            _warn_of(unread, name, table, has_dates=found.count() > 0)
    return pl.DataFrame(dates)


def _candidates(table: Table, name: str, chosen: Mapping[str, str]) -> Sequence[str]:
    if name in chosen:
        return [chosen[name]] if chosen[name] else []
    others = [it for it in table.rows.columns if it not in chosen.values()]
    return [it for usual in DATE_NAMES[name].split() for it in others if bare(it) == bare(usual)]


def _split(calendar: Calendar, cells: pl.Series) -> pl.DataFrame:
    """Each distinct `text` as the calendar splits it, and whether it names a whole day."""
    texts = cells.filter(~cells.str.contains(_NO_DATE)).unique(maintain_order=True)
    # As epoch seconds, a year, a 1 for yes or a number of days would be in 1970.
    is_count = pl.col("text").str.contains(OFFSET) & pl.col("date").is_null()
    return (
        calendar.split(texts)
        .with_columns(text=texts)
        .with_columns(
            time=pl.when(~is_count).then("time"),
            is_day=pl.col("date").is_not_null() & ~pl.col("text").str.contains(":"),
        )
    )


def _warn_of(unread: pl.DataFrame, name: str, table: Table, *, has_dates: bool) -> None:
    """An item is not left out for want of a date, or a load with --replace would delete it."""
    cells = unread.to_series(1)
    is_meant = ~cells.str.contains(_NO_DATE) & (cells.str.contains(_LIKE_A_DATE) | has_dates)
    if len(unread := unread.filter(is_meant)):
        line, cell = unread.row(0)
        table.account.warnings.append(
            f"{cells.name} cannot be read in {len(unread):,} of the rows, which so have no "
            f"`{name}`. The first is {cell[:40]!r} in {table.account.place_of(line)}. "
            "Write dates as 2024-01-31 or 2024-01-31T09:30:00Z."
        )
