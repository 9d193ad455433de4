"""Follows usefulness after a shift: how far it fell, and whether it came back."""

from math import sqrt
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from models.monitoring.shift_watches import VIEWS

Outcome = Literal["open", "recovered", "settled", "unharmed", "overtaken"]

# All in blocks
_BOTTOM = 4  # that the lowest point is measured over
_LEVEL = 8  # and a level
_HARM = 24  # within which a dip shows
_PATIENCE = 48  # before usefulness that has stopped rising is said to have settled
_LONGEST = 400  # that it is followed

_DIP, _NEAR = 0.93, 0.97  # of the usefulness before
_CLUSTERING = 1.5  # the variance of usefulness, over that of independent views


class Verdict(NamedTuple):
    outcome: Outcome
    lowest: float
    views: int | None
    level: float


class Recovery(msgspec.Struct):
    before: float
    known: float  # the number of slates that `before` rests on
    counts: list[tuple[float, float]]  # slates, and those followed, in each block since the shift
    settled: int = 0  # the block at which it was said to have

    @property
    def is_over(self) -> bool:
        return len(self.counts) >= _LONGEST

    def judge(self) -> Verdict:
        sums = np.cumsum([(0, 0), *self.counts], axis=0)
        blocks = len(self.counts)

        def over(length: int) -> tuple[np.ndarray, np.ndarray]:
            """Usefulness over every run of so many blocks, and how many slates each has."""
            slates, followed = (sums[min(length, blocks) :] - sums[: -min(length, blocks)]).T
            return (followed + self.before) / (slates + 1), slates + 1

        bottoms, levels = over(_BOTTOM)[0], over(_LEVEL)[0]
        bottom, level = int(bottoms[:_PATIENCE].argmin()), float(levels[-1])
        dipped = any(self._has_dip(*over(length)) for length in (_BOTTOM, _LEVEL, 2 * _LEVEL))
        outcome: Outcome = "open"
        if not dipped:
            outcome = "unharmed" if blocks >= _HARM else "open"
        elif blocks >= bottom + _BOTTOM + _LEVEL and level >= _NEAR * self.before:
            middle = (blocks - _LEVEL // 2) * VIEWS
            return Verdict("recovered", float(bottoms[bottom]), middle, level)
        elif blocks >= _PATIENCE:
            longer, slates = over(2 * _LEVEL)
            rising = longer[-1] - longer[-1 - 2 * _LEVEL] > self._error(slates[-1], slates[-1])
            if not self.settled and (self.is_over or not rising):
                self.settled = blocks
            if self.settled:
                level = float(longer[-1])
                return Verdict("settled", float(bottoms[bottom]), self.settled * VIEWS, level)
        return Verdict(outcome, float(bottoms[bottom]), None, level)

    def _has_dip(self, usefulness: np.ndarray, slates: np.ndarray) -> bool:
        lowest = usefulness[:_HARM].argmin()
        doubt = 3 * self._error(slates[lowest], self.known)
        return bool(usefulness[lowest] < min(_DIP * self.before, self.before - doubt))

    def _error(self, slates: float, others: float) -> float:
        """The standard error of a difference in usefulness."""
        return sqrt(_CLUSTERING * self.before * (1 - self.before) * (1 / slates + 1 / others))
