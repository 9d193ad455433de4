"""Which visitors are held out of the learner's slates, and how the two arms are counted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from trodden.models.arrays import Array
from trodden.models.monitoring.lift import GROUPS, Lift, lift_of

Baseline = Literal["item-to-item", "same"]

_PREFIX = "lift"


class Holdout(NamedTuple):
    share: float = 0  # of the visitors
    baseline: Baseline = "item-to-item"

    def holds_out(self, visitor_id: str) -> bool:
        """Raising the share keeps those who were held out before."""
        return self.share > 0 and _hashed(visitor_id) < self.share * 2**64

    def trial_among(self, trials: Sequence["Trial"]) -> "Trial | None":
        """The one that is counted under this setting."""
        own = f"{self.share:g}", self.baseline
        return next((it for it in trials if (f"{it.holdout:g}", it.baseline) == own), None)

    def tally(self, visitor_ids: Sequence[str], cases: Mapping[str, Array]) -> Counter[str]:
        """Counters to add. Each of `cases` says for each visitor's event whether it is one."""
        trial = f"{_PREFIX}:{self.share:g}:{self.baseline}"
        cells = [f"{self.holds_out(who):d}:{_hashed(who) % GROUPS}" for who in visitor_ids]
        return Counter(
            f"{trial}:{name}:{cells[at]}" for name in cases for at in np.flatnonzero(cases[name])
        )


def _hashed(visitor_id: str) -> int:
    return xxh3_64_intdigest(visitor_id.encode(), seed=1)


class Trial(Struct):
    """What has been counted under one setting of the holdout."""

    holdout: float
    baseline: str
    slates: tuple[int, int]  # served live, and to the holdout
    follows: Lift  # a slate
    conversions: Lift  # events with a reward, a session


def trials_in(counts: Mapping[str, int]) -> list[Trial]:
    sums: dict[tuple[str, str], dict[str, Array]] = {}
    for counter, number in counts.items():
        if counter.startswith(f"{_PREFIX}:"):
            _, holdout, baseline, name, arm, group = counter.split(":")
            empty = {it: np.zeros((2, GROUPS)) for it in ("slates", "follows", "sessions", "deeds")}
            sums.setdefault((holdout, baseline), empty)[name][int(arm), int(group)] = number
    return [
        Trial(
            float(holdout),
            baseline,
            (int(it["slates"][0].sum()), int(it["slates"][1].sum())),
            lift_of(it["follows"], it["slates"]),
            lift_of(it["deeds"], it["sessions"]),
        )
        for (holdout, baseline), it in sorted(sums.items())
    ]
