"""What has been counted lately, and the test of whether its latest part differs from the rest."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from models.arrays import Array

COHORTS = 32

_ALIKE = 4  # stretches of each of the shorter lengths, at most
_SHORTER = (1, 2, 4)  # blocks. The other stretches have 8
_STRETCHES = 20
_LONGEST = 32  # blocks, of what is tested
_LEAST_BEFORE, _USUAL_BEFORE = 4, 8  # and of what it is compared with
_BREADTH = 10  # cohorts, in effect, that must take part in a change

_HOUR = 3_600_000
_HOURS = 192
_CYCLES = np.array([24, 48, 168])  # hours
_ECHO = 1 / 3  # of a change. If so much happened at that time of an earlier day, it is a habit


class Gauges(NamedTuple):
    """For each column, what it is a share of, and how far that must move to be news."""

    over: Array  # the column that it is divided by
    rise: Array  # the least, or infinity
    fall: Array
    effect: Array  # the least Cohen's h, by which 2% to 7% is as much as 50% to 62%
    certainty: float = 6  # standard errors

    @classmethod
    def of(cls, *rows: tuple[int, float, float, float]) -> Self:
        over, rise, fall, effect = map(np.array, zip(*rows, strict=True))
        return cls(over, rise, fall, effect)

    def lenient(self) -> Self:
        """For a cut that is known, where chance has one try instead of thousands."""
        return self._replace(effect=self.effect / 2, certainty=4)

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


class Blocks(msgspec.Struct):
    """Sums over stretches of blocks that grow longer with age, as in ADWIN."""

    sums: Array  # by stretch, oldest first, then by column and by cohort
    totals: Array  # the same, of all cohorts
    hourly: Array  # totals by hour, up to that of `now`
    lengths: list[int] = []  # in blocks
    starts: list[int] = []  # epoch milliseconds
    now: int = 0

    @classmethod
    def of(cls, columns: int) -> Self:
        sums = np.zeros((0, columns, COHORTS), np.float32)
        return cls(sums, sums.sum(axis=2), np.zeros((_HOURS, columns), np.float32))

    def add(self, sums: Array, start: int, end: int) -> None:
        """Append a block."""
        totals = sums.sum(axis=1)
        if passed := end // _HOUR - self.now // _HOUR:
            self.hourly = np.roll(self.hourly, -passed, axis=0)
            self.hourly[slice(-passed, None) if passed > 0 else slice(-passed)] = 0
        hours = min(end // _HOUR - start // _HOUR + 1, _HOURS)
        self.hourly[-hours:] += totals / hours
        self.now = end

        self.sums = np.concatenate([self.sums, sums[None]], dtype=np.float32)
        self.totals = np.concatenate([self.totals, totals[None]], dtype=np.float32)
        self.lengths.append(1)
        self.starts.append(start)
        for length in _SHORTER:
            if self.lengths.count(length) > _ALIKE:
                self._merge(self.lengths.index(length))
        self._keep(_STRETCHES)

    def forget(self, but: int) -> None:
        """Keep at most so many of the latest blocks."""
        self._keep(int(np.searchsorted(np.cumsum(self.lengths[::-1]), but, "right")))

    def assume(self, column: int, share: float) -> None:
        """Give a column to something that was not counted, but has had this share of column 0."""
        for counted in (self.sums, self.totals, self.hourly):
            counted[:, column] = share * counted[:, 0]

    def changes(self, gauges: Gauges, age: int | None = None) -> list[Change]:
        """Of each column that has changed by enough and beyond doubt, the most certain first.

        Every cut between two stretches is tried, or else the one about `age` blocks ago.
        """
        edges = np.array([0, *self.lengths]).cumsum()
        ages = edges[-1] - edges[:-1]
        [cuts] = ((ages <= _LONGEST) & (edges[:-1] >= _LEAST_BEFORE)).nonzero()
        if age is not None:
            cuts = cuts[abs(ages[cuts] - age).argsort(kind="stable")[:1]]
        reach = edges[cuts] - np.maximum(2 * ages[cuts], _USUAL_BEFORE)
        starts = np.maximum(edges.searchsorted(reach, "right") - 1, 0)
        stretches = np.arange(len(ages))
        later = stretches >= cuts[:, None]
        sides = np.array([(stretches >= starts[:, None]) ^ later, later], np.float32)
        totals = sides @ self.totals  # by side, cut and column
        sizes = np.maximum(totals[..., gauges.over], 1)
        rates = totals / sizes
        matter = gauges.matter(rates)

        found = []
        for column in np.flatnonzero(matter.any(axis=0)).tolist():
            (before, after), over = rates[..., column], gauges.over[column]
            certainties = _certainty(sides @ self.sums[:, column], sides @ self.sums[:, over])
            if (certainty := float(certainties[matter[:, column]].max())) >= gauges.certainty:
                likelihood = (after - before) ** 2 / (1 / sizes[..., column]).sum(axis=0)
                best = (matter[:, column] * likelihood).argmax()
                figures = float(before[best]), float(after[best]), certainty
                found.append(Change(column, *figures, int(starts[best]), int(cuts[best])))
        return self._news(sorted(found, key=lambda change: -change.certainty), gauges.over)

    def around(self, change: Change) -> Array:
        """The totals before it, and since."""
        return np.add.reduceat(self.totals, [change.start, change.cut])

    def _news(self, changes: list[Change], over: Array) -> list[Change]:
        """Leave out blips, habits and whatever comes with a habit. That becomes the new normal."""
        habits = [self._is_habit(it, over[it.column]) for it in changes]
        if any(habits[:1]):
            if (age := sum(self.lengths[changes[0].cut :])) >= _USUAL_BEFORE:
                self.forget(but=age)
            return []
        pairs = zip(changes, habits, strict=True)
        return [it for it, habit in pairs if not habit and self._lasts(it, over[it.column])]

    def _lasts(self, change: Change, over: int) -> bool:
        """Whether it is older than the latest block, and holds there too."""
        count, size = self.totals[-1, [change.column, over]].tolist()
        rate, older = count / max(size, 1), change.cut < len(self.lengths) - 1
        return older and bool(abs(rate - change.after) < abs(rate - change.before))

    def _is_habit(self, change: Change, over: int) -> bool:
        """Whether much the same happened between the same hours of an earlier day."""
        times = np.array([self.starts[change.start], self.starts[change.cut], self.now])
        start, cut, end = times / _HOUR - (self.now // _HOUR + 1 - _HOURS)
        edges = np.array([min(start, cut - 1), cut, max(end, cut + 1)])
        earlier = edges - _CYCLES[end - cut < _CYCLES, None]
        counts, sizes = (
            np.diff(np.interp(earlier, np.arange(_HOURS + 1), np.cumsum([0, *self.hourly[:, it]])))
            for it in (change.column, over)
        )
        known = (sizes >= self.around(change)[:, over] / 4).all(axis=1)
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


def _certainty(counts: Array, trials: Array) -> Array:
    """The difference at each cut, in standard errors. The axes are side, cut and cohort.

    A visitor's views are alike, so the variance comes from how cohorts scatter. What has become
    rare scatters little by chance too, so the later side is taken to scatter no less than the
    earlier, and neither less than independent views would.
    """
    sizes = np.maximum(trials.sum(axis=2), 1)
    rates = counts.sum(axis=2) / sizes
    pooled = (rates * sizes).sum(axis=0) / sizes.sum(axis=0)
    scatter = ((counts - rates[..., None] * trials) ** 2).sum(axis=2) / sizes
    earlier = np.maximum(scatter[0], np.maximum(pooled * (1 - pooled), 1e-3))
    variance = earlier / sizes[0] + np.maximum(scatter[1], earlier) / sizes[1]
    # A lone crawler does not scatter at all.
    excess = counts - rates[::-1, :, None] * trials
    broad = (excess.sum(axis=2) ** 2 > _BREADTH * (excess**2).sum(axis=2)).all(axis=0)
    return np.asarray(broad * abs(rates[1] - rates[0]) / np.sqrt(variance))
