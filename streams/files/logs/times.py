"""Reads a column of times, however a log or a spreadsheet spelled them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.schemas.events import LAST_TIME, epoch_milliseconds

ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"
HOUR = 3_600_000  # milliseconds
DAY = 24 * HOUR
OFFSET = r"^\d{1,8}([.,]\d*)?$"  # a number into a day; as epoch seconds it would be before 1974

_ISO_FORMS = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("%#z", "")]
_SAMPLE = 200
_DATE = r"^(\w{1,9}[-/., ]+){2}\d{1,4}$"
_COMPACT = r"^((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)(\D.*)?)?$"
_PARTS = r"""(?xi) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)? (?P<date>.+?)
    (?: (?:[T:]|,?\s+(?:at\s)?) (?P<hour>[01]?\d|2[0-3]) : (?P<minute>[0-5]\d)
        (?: : (?P<second>[0-5]\d(?:[.,]\d+)?) )? \s* (?P<half>[ap]m)? \s* (?:Z|UTC|GMT)?
        (?: (?P<sign>[+-]) (?P<zone_hour>\d\d) :? (?P<zone_minute>\d\d)? )? )? $"""

# Dates are compared with these once their punctuation has become spaces.
_PLAIN = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_DAY_FIRST = ["%d %m %Y", "%d %m %y"]
_MONTH_FIRST = ["%m %d %Y", "%m %d %y"]
_SPREADSHEET_DAYS = 25_569, 73_050  # 1970 to 2099
_GROUPED = r"^\d{1,3}([.,'\s]\d{3})+$"
_LAST_SECOND = 235959  # of a day, in the spelling that makes the largest number


class Calendar:
    """Reads times in two steps, since a file's last date may settle what its first one means."""

    def __init__(self) -> None:
        self._dates: dict[str, None] = {}

    def split(self, texts: pl.Series) -> pl.DataFrame:
        """`time` in milliseconds, from the start of `date` or, where that is null, from 1970.

        It is null for what is no time. A time with no zone is in UTC.
        """
        if 2 * texts.head(_SAMPLE).str.contains(_COMPACT).sum() > (texts.head(_SAMPLE) != "").sum():
            texts = texts.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.strip_suffix(" ::")
        times = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
        for form in _ISO_FORMS:
            if _from_iso(texts.head(_SAMPLE), form).count():  # failing is as slow as reading
                times = times.fill_null(_from_iso(texts, form))
        if times.has_nulls():
            times = times.fill_null(_from_numbers(texts.set(times.is_not_null(), "")))
        if not times.has_nulls():
            return pl.DataFrame({"time": times}).with_columns(date=pl.lit(None, pl.String))
        worded = _from_words(texts.set(times.is_not_null(), ""))
        self._dates |= dict.fromkeys(worded["date"].drop_nulls().unique(maintain_order=True))
        return worded.with_columns(time=times.fill_null(worded["time"]))

    def split_on(self, days: pl.Series, texts: pl.Series, *, in_milliseconds: bool) -> pl.DataFrame:
        """As `split`, where a text may be a time of day, or a number of milliseconds into its day.

        Unless they are known to be `in_milliseconds`, the numbers must be too large for seconds.
        """
        if in_milliseconds:  # they are whole, so 90.000 has a separator of thousands
            texts = texts.str.replace_all(r"\D", "").zip_with(texts.str.contains(_GROUPED), texts)
        is_offset = texts.str.contains(OFFSET) & (days != "") & (texts != days)
        offsets = texts.set(~is_offset, "0").str.extract(r"^(\d+)").cast(pl.Int64, strict=False)
        if (offsets > 0).any() and not in_milliseconds and (offsets <= _LAST_SECOND).all():
            raise InputError(
                f"cannot tell the unit of times such as {offsets.max()!r} beside a date. "
                "Write them as 09:30:00 or, if they are milliseconds into the day, "
                "name the column timeframe."
            )
        texts = (days + " " + texts).zip_with(texts.str.contains(r"^\d\d?:"), texts)
        return self.split(days.zip_with(is_offset, texts)).with_columns(pl.col("time") + offsets)

    def settled(self, earliest: int = 0) -> pl.Expr:
        """Epoch milliseconds from the columns of `split`, or null for what is no time."""
        days = _read_dates(list(self._dates))
        day = pl.col("date").replace_strict(days, default=None, return_dtype=pl.Int64)
        time = pl.col("time") + pl.when(pl.col("date").is_null()).then(0).otherwise(day)
        return pl.when(time.is_between(earliest, LAST_TIME)).then(time)


def _from_iso(texts: pl.Series, form: str) -> pl.Series:
    times = texts.str.to_datetime(form, strict=False, time_unit="ms", cache=False).dt.epoch("ms")
    return times.set(times < 0, None)  # or 31-01-24 would be taken for the year 31


def _from_numbers(texts: pl.Series) -> pl.Series:
    numbers = texts.str.extract(r"^(\d{1,19}([.,]\d+)?)$").str.replace(",", ".").cast(pl.Float64)
    found = numbers.drop_nulls()
    if len(found) and found.is_between(*_SPREADSHEET_DAYS).all():
        raise InputError(
            f"times such as {found[0]} may be a spreadsheet's day numbers or epoch seconds. "
            "Write them as 2024-01-31T09:30:00Z."
        )
    return pl.Series(epoch_milliseconds(numbers.to_numpy())).cast(pl.Int64, strict=False)


def _from_words(texts: pl.Series) -> pl.DataFrame:
    parts = texts.str.strip_chars("[]").str.extract_groups(_PARTS).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = (number("hour") % 12 + 12 * afternoon.cast(int)).fill_null(number("hour"))
    zone = 60 * number("zone_hour") + number("zone_minute")
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    minutes = 60 * hour + number("minute") - zone
    time_of_day = (60_000 * minutes + (1000 * number("second") + 1e-6).floor()).cast(pl.Int64)
    dated = pl.when(pl.col("date").str.contains(_DATE))
    return parts.select(time=dated.then(time_of_day), date=dated.then("date"))


def _read_dates(dates: Sequence[str]) -> dict[str, int]:
    """The start of each day. The whole column settles whether days or months come first."""
    plain = _parsed(dates, _PLAIN)
    dates = [date for date in dates if date not in plain]
    day_first = _parsed(dates, _DAY_FIRST)
    month_first = _parsed([date for date in dates if "." not in date], _MONTH_FIRST)
    if day_first.keys() > month_first.keys() or day_first == month_first:
        return plain | day_first
    if month_first.keys() > day_first.keys():
        return plain | month_first
    ambiguous = next(date for date in dates if day_first.get(date) != month_first.get(date))
    raise InputError(
        f"cannot tell whether dates such as {ambiguous} put the day or the month first. "
        "Write them as 2024-01-31."
    )


def _parsed(dates: Sequence[str], formats: Sequence[str]) -> dict[str, int]:
    days = {}
    for date in dates:
        for form in formats:
            with suppress(ValueError):
                day = datetime.strptime(re.sub(r"\W+", " ", date), form).replace(tzinfo=UTC)
                days[date] = 1000 * int(day.timestamp())
                break
    return days
