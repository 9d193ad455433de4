"""Follows usefulness after a shift: how far it fell, and whether it came back."""

from math import sqrt
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from trodden.models.arrays import Array
from trodden.models.monitoring.shifts.blocks import ChangePoint
from trodden.models.monitoring.shifts.histogram import ExponentialHistogram
from trodden.models.monitoring.shifts.views import VIEWS, ViewMetric

# A shift in both views and searches has the first of their two outcomes in this order.
Outcome = Literal["open", "settled", "adapted", "overtaken", "recovered", "unharmed"]

# In blocks
_BOTTOM = 2  # that the lowest point is measured over
_LEVEL = 6  # and a level, at least
_HARM = 12  # within which a dip shows
_SETTLING = 24  # before usefulness that has stopped rising is said to have settled
_LONGEST = 200  # that it is followed

_DIP, RECOVERED = 0.93, 0.97  # of the level before
_CLUSTERING = 1.5  # the variance of usefulness, over that of independent views
_LEAST_SLATES = 200  # of which usefulness is quoted
_COUNTED = [ViewMetric.ASKED, ViewMetric.FOLLOWED]


class UsefulnessReport(NamedTuple):
    usefulness: Outcome
    lowest: float
    views: int | None
    level: float


class UsefulnessRecovery(msgspec.Struct):
    before: float
    known: float  # the number of slates that `before` rests on
    counts: list[tuple[float, float]]  # slates, and those followed, in each block since the shift
    settled: int = 0  # the block at which it was said to have

    @classmethod
    def after(
        cls, point: ChangePoint, history: ExponentialHistogram
    ) -> "UsefulnessRecovery | None":
        slates, followed = history.around(point)[0, _COUNTED].tolist()
        if slates < _LEAST_SLATES:
            return None
        lengths = np.array(history.lengths[point.cut :])
        since = (history.totals[point.cut :, _COUNTED] / lengths[:, None]).repeat(lengths, axis=0)
        return cls(followed / slates, slates, list(map(tuple, since.tolist())))

    @property
    def is_over(self) -> bool:
        return len(self.counts) >= _LONGEST

    def follow(self, history: ExponentialHistogram) -> None:
        """Take in its latest block."""
        slates, followed = history.totals[-1, _COUNTED].tolist()
        self.counts.append((slates, followed))

    def report(self) -> UsefulnessReport:
        """The level is that of the last third, so that chance does not lift it sooner or later."""
        blocks = len(self.counts)
        span = max(_LEVEL, blocks // 3)
        (levels, slates), bottoms = self._runs(span), self._runs(_BOTTOM)[0]
        bottom, level = int(bottoms[:_SETTLING].argmin()), float(levels[-1])
        lowest = min(float(bottoms[bottom]), level)
        if not any(self._dips(length) for length in (_BOTTOM, _LEVEL, _HARM)):
            return UsefulnessReport("unharmed" if blocks >= _HARM else "open", lowest, None, level)
        if blocks >= bottom + _BOTTOM + span and level >= RECOVERED * self.before:
            back = bottom + int((bottoms[bottom:] >= RECOVERED * self.before).argmax())
            return UsefulnessReport("recovered", lowest, (back + _BOTTOM // 2) * VIEWS, level)
        if blocks >= _SETTLING and not self.settled:
            rising = level - levels[-1 - span] > self._error(slates[-1], slates[-1 - span])
            self.settled = blocks if self.is_over or not rising else 0
        if self.settled:
            return UsefulnessReport("settled", lowest, self.settled * VIEWS, level)
        return UsefulnessReport("open", lowest, None, level)

    def _runs(self, length: int) -> tuple[Array, Array]:
        """Usefulness over every run of so many blocks, and how many slates it rests on."""
        sums, length = np.cumsum([(0, 0), *self.counts], axis=0), min(length, len(self.counts))
        slates, followed = (sums[length:] - sums[:-length]).T
        return (followed + self.before) / (slates + 1), slates + 1

    def _dips(self, length: int) -> bool:
        usefulness, slates = self._runs(length)
        lowest = usefulness[:_HARM].argmin()
        doubt = 3 * self._error(slates[lowest], self.known)
        return bool(usefulness[lowest] < min(_DIP * self.before, self.before - doubt))

    def _error(self, slates: float, others: float) -> float:
        """The standard error of a difference in usefulness."""
        return sqrt(_CLUSTERING * self.before * (1 - self.before) * (1 / slates + 1 / others))
