"""What has been counted lately, and the test of whether its latest part differs from the rest."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from models.arrays import Array

COHORTS = 32
CERTAINTY = 6.0  # standard errors

_LEVELS = 5  # lengths of stretch, each twice the last
_ALIKE = 4  # stretches of one length, at most. The longest make up the rest
_STRETCHES = 24
_SHORTEST, _LONGEST = 2, 64  # blocks, of what is tested
_SHORTEST_BEFORE, _USUAL_BEFORE = 8, 16  # and of what it is compared with

_HOUR = 3_600_000
_CYCLES = np.array([24, 48, 168])  # hours
_HOURS = 192
_ECHO = 1 / 3  # of a change. If so much happened at that time on an earlier day, it is a habit


class Gauges(NamedTuple):
    """For each column, what it is a share of, and how far that must move to be news."""

    over: Array  # the column that it is divided by
    rise: Array  # the least, or infinity
    fall: Array
    effect: Array  # the least Cohen's h, by which 2% to 7% is as much as 50% to 62%

    def matter(self, rates: Array) -> Array:
        moved = (rates[1] - rates[0] >= self.rise) | (rates[0] - rates[1] >= self.fall)
        before, after = 2 * np.arcsin(np.sqrt(np.minimum(rates, 1)))
        return np.asarray(moved & (abs(after - before) >= self.effect))


class Change(NamedTuple):
    column: int
    before: float
    after: float
    certainty: float
    start: int  # the first stretch of what it is compared with
    cut: int  # the first stretch in which it holds


class History(msgspec.Struct):
    """Sums over stretches that grow longer with age, as in ADWIN (Bifet and Gavaldà 2007).

    Column 0 counts the views, or the searches.
    """

    sums: Array  # by stretch, oldest first, then by column and by cohort
    totals: Array  # the same, of all cohorts
    lengths: list[int]  # in blocks
    starts: list[int]  # epoch milliseconds
    hourly: Array  # totals of the hours before `now` and of its own, oldest first
    now: int = 0

    @classmethod
    def of(cls, columns: int) -> Self:
        sums, hourly = np.zeros((0, columns, COHORTS), "f4"), np.zeros((_HOURS, columns), "f4")
        return cls(sums, sums.sum(axis=2), [], [], hourly)

    def add(self, sums: Array, start: int, end: int) -> None:
        """Append a block."""
        totals = sums.sum(axis=1)
        if passed := end // _HOUR - self.now // _HOUR:
            self.hourly = np.roll(self.hourly, -passed, axis=0)
            self.hourly[slice(-passed, None) if passed > 0 else slice(-passed)] = 0
        hours = min(end // _HOUR - start // _HOUR + 1, _HOURS)
        self.hourly[-hours:] += totals / hours
        self.now = end

        self.sums = np.concatenate([self.sums, sums[None]], dtype="f4")
        self.totals = np.concatenate([self.totals, totals[None]], dtype="f4")
        self.lengths.append(1)
        self.starts.append(start)
        for length in (1 << level for level in range(_LEVELS - 1)):
            if self.lengths.count(length) > _ALIKE:
                self._merge(self.lengths.index(length))
        self._keep(_STRETCHES)

    def forget(self, but: int) -> None:
        """Keep at most so many of the latest blocks."""
        self._keep(int(np.searchsorted(np.cumsum(self.lengths[::-1]), but, "right")))

    def assume(self, column: int, share: float) -> None:
        """Give a column to something that was not counted, but is known to have had this share."""
        for counted in (self.sums, self.totals, self.hourly):
            counted[:, column] = share * counted[:, 0]

    def changes(self, gauges: Gauges) -> list[Change]:
        """Of each column that has changed, by enough and beyond doubt. The most certain first."""
        edges = np.cumsum([0, *self.lengths])
        ages = edges[-1] - edges
        cuts = np.flatnonzero(
            (ages >= _SHORTEST) & (ages <= _LONGEST) & (edges >= _SHORTEST_BEFORE)
        )
        reach = edges[cuts] - np.maximum(2 * ages[cuts], _USUAL_BEFORE)
        starts = np.maximum(np.searchsorted(edges, reach, "right") - 1, 0)
        stretches = np.arange(len(self.lengths))
        later = stretches >= cuts[:, None]
        sides = np.array([(stretches >= starts[:, None]) ^ later, later], "f4")
        totals = sides @ self.totals
        sizes = np.maximum(totals[..., gauges.over], 1)
        rates = totals / sizes
        matter = gauges.matter(rates)
        found = []
        for column in np.flatnonzero(matter.any(axis=0)).tolist():
            (before, after), size = rates[..., column], sizes[..., column]
            variance = self._variance(sides, column, gauges.over[column], rates[..., column], size)
            certainty = (matter[:, column] * abs(after - before) / np.sqrt(variance)).max()
            if certainty >= CERTAINTY:
                # The likeliest cut. That with the most certainty is blurred by its variance.
                best = (matter[:, column] * (after - before) ** 2 / (1 / size).sum(0)).argmax()
                figures = float(before[best]), float(after[best]), float(certainty)
                found.append(Change(column, *figures, int(starts[best]), int(cuts[best])))
        news = (it for it in found if not self._is_habit(it, gauges.over[it.column]))
        return sorted(news, key=lambda change: -change.certainty)

    def around(self, change: Change) -> tuple[Array, Array]:
        """The totals before it, and since."""
        return self.totals[change.start : change.cut].sum(0), self.totals[change.cut :].sum(0)

    def _variance(self, sides: Array, column: int, over: int, rates: Array, sizes: Array) -> Array:
        """Of the difference at each cut. A visitor's views are alike, but cohorts are independent.

        What has become rare scatters little by chance too, so the later side is taken to scatter
        no less than the earlier, and neither less than independent views would.
        """
        residuals = sides @ self.sums[:, column] - rates[..., None] * (sides @ self.sums[:, over])
        scatter = (residuals**2).sum(axis=2) / sizes * COHORTS / (COHORTS - 1)
        pooled = (rates * sizes).sum(axis=0) / sizes.sum(axis=0)
        earlier = np.maximum(scatter[0], np.maximum(pooled * (1 - pooled), 1e-3))
        return np.asarray(earlier / sizes[0] + np.maximum(scatter[1], earlier) / sizes[1])

    def _is_habit(self, change: Change, over: int) -> bool:
        """Whether the same happened between the same hours of an earlier day."""
        first = self.now // _HOUR + 1 - _HOURS
        start, cut, end = (
            time / _HOUR - first
            for time in (self.starts[change.start], self.starts[change.cut], self.now)
        )
        edges = np.array([min(start, cut - 1), cut, max(end, cut + 1)])
        earlier = edges - _CYCLES[end - cut < _CYCLES, None]
        counts, sizes = (
            np.diff(np.interp(earlier, np.arange(_HOURS + 1), np.cumsum([0, *self.hourly[:, it]])))
            for it in (change.column, over)
        )
        known = (sizes >= np.array(self.around(change))[:, over] / 4).all(axis=1)
        echoes = np.diff(counts[known] / np.maximum(sizes[known], 1))
        return bool((echoes / (change.after - change.before) >= _ECHO).any())

    def _merge(self, stretch: int) -> None:
        """With the next one."""
        for counted in (self.sums, self.totals):
            counted[stretch] += counted[stretch + 1]
            counted[stretch + 1 : -1] = counted[stretch + 2 :]
        self.sums, self.totals = self.sums[:-1], self.totals[:-1]
        self.lengths[stretch] += self.lengths.pop(stretch + 1)
        del self.starts[stretch + 1]

    def _keep(self, stretches: int) -> None:
        old = max(0, len(self.lengths) - stretches)
        self.sums, self.totals = self.sums[old:], self.totals[old:]
        del self.lengths[:old], self.starts[:old]
