"""Finds the events that a wrong clock has dated in the future, or far from all the others.

One such event would stretch every chart to its date, and make its visitor's true events late.
"""

from collections import Counter
from math import isqrt

import numpy as np
import polars as pl

from trodden.streams.files.logs.times import DAY, HOUR, ISO_UTC
from trodden.streams.files.table import Table, quoting
from trodden.streams.schemas.events import milliseconds_now

_AHEAD = 14 * HOUR  # local time that names no zone is read as UTC, and may be this far ahead of it
_DECADE = 3652  # days


class DateRange:
    """Counts a log's events by day, and then rejects those outside the days that belong to it."""

    def __init__(self) -> None:
        self._latest = milliseconds_now() + _AHEAD
        self._counts: list[pl.DataFrame] = []
        self._first = self._last = 0

    def count(self, rows: pl.DataFrame) -> None:
        """`rows` have the columns of `Calendar.split`."""
        self._counts.append(rows.group_by("date", pl.col("time") // DAY * DAY).len())

    def settle(self, time: pl.Expr) -> None:
        """`time` is that of `Calendar.settled`."""
        events = Counter[int]()
        for counts in self._counts:
            past = counts.filter(time <= self._latest)
            for day, number in past.select(time // DAY, "len").rows():
                events[day] += number
        if events:
            self._first, self._last = _usual_days(events)

    def applied(self, table: Table) -> Table:
        time = pl.col("time")
        future = time > self._latest
        outlying = ~(time // DAY).is_between(self._first, self._last)
        if not table.rows.select((future | outlying).any()).item():
            return table
        wrong = pl.from_epoch(pl.when(future | outlying).then(time), "ms")
        table = table.having(timestamp=wrong.dt.to_string(ISO_UTC))
        table = table.without(future, quoting("timestamp", "is in the future"))
        return table.without(outlying, quoting("timestamp", "is far from the rest of the log"))


def _usual_days(events: Counter[int]) -> tuple[int, int]:
    """The first day and the last, leaving out a few events at either end beyond a long gap."""
    if max(events) > _DECADE:
        del events[0]  # however many they are: a program wrote zero for a time that it lacked
    days, total = sorted(events), events.total()
    if total < 3:
        return days[0], days[-1]
    few = max(1, isqrt(total) // 2)
    running = np.cumsum([events[day] for day in days])
    first, last = map(int, np.searchsorted(running, [few + 1, total - few]))
    # A small or sparse log has long gaps by chance.
    spacing = max(1, (days[last] - days[first]) / max(1, last - first))
    gap = spacing * (30 if total >= 100 else 365)
    while first > 0 and days[first] - days[first - 1] <= gap:
        first -= 1
    while last < len(days) - 1 and days[last + 1] - days[last] <= gap:
        last += 1
    return days[first], days[last]
