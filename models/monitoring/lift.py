"""The lift of live visitors over a holdout, with an interval that allows for whole visitors."""

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array

GROUPS = 32  # visitors are hashed into so many in each arm, and only their sums are kept
_T = 2.0395  # Student's, at 97.5% with GROUPS − 1 degrees of freedom
_LEAST = 30  # cases in each arm, below which the interval cannot be trusted


class Lift(Struct):
    live: float | None
    holdout: float | None
    lift: float | None = None  # live / holdout − 1
    interval: tuple[float, float] | None = None  # 95%


def lift_of(cases: Array, chances: Array) -> Lift:
    """Compare cases per chance. Each array has a row of GROUPS sums for live, then the holdout."""
    found, tried = cases.sum(axis=1), chances.sum(axis=1)
    live, holdout = (float(it / of) if of else None for it, of in zip(found, tried, strict=True))
    if not (live and holdout) or found.min() < _LEAST:
        return Lift(live, holdout)
    # The delta method, on the logarithm of the ratio.
    residuals = (cases - (found / tried)[:, None] * chances) / found[:, None]
    spread = _T * np.sqrt((residuals**2).sum() * GROUPS / (GROUPS - 1))
    low, high = (live / holdout * np.exp([-spread, spread]) - 1).tolist()
    return Lift(live, holdout, live / holdout - 1, (low, high))
