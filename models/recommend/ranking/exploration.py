"""Leaves the last slot of a few slates to chance, and of fewer once there is little to learn."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import uniform
from trodden.models.recommend.ranking.clicks import item_bias, showings
from trodden.models.recommend.visitor.record import CANDIDATES, NONE, SLATE_SIZE

_SHOWINGS = 30  # in which an item is read, before the doubt about it falls much
_NEW_CURIOSITY = 60  # a new item is so many times likelier to be drawn
_PER_ITEM_BIAS = 2.0  # and so is one that has done well so far, by this power of its odds
# The share of slates that explore: the least, what candidates in full doubt add, and the most.
_LEAST_EXPLORATION, _PER_DOUBT, _MOST_EXPLORATION = 0.005, 0.03, 0.1
_DEMOTION = 1 / 3  # the share of exploring slates whose last item is their best


@kernel
def doubt_about(weights: Array, item_key: int) -> float:
    """1 for an item that has never been shown."""
    return float(1 / np.sqrt(1 + showings(weights, item_key) / _SHOWINGS))


@kernel
def curiosity_about(weights: Array, item_key: int, is_new: bool) -> float:
    """The item's weight in the draw."""
    standing = np.exp(_PER_ITEM_BIAS * max(float(item_bias(weights, item_key)), 0.0))
    return float(doubt_about(weights, item_key) * standing * (_NEW_CURIOSITY if is_new else 1))


@kernel
def demotes(seed: int) -> bool:
    """Whether the slate of this id, if it explores, does so by moving its best item last."""
    return uniform(seed, 1) < _DEMOTION


@kernel
def explore(slate: Record, seed: int, ranking: Record) -> None:
    """Draw the last item. Only by moving the best one there can position bias be measured."""
    picks, curiosity = ranking.picks, 0.0
    if ranking.count <= SLATE_SIZE:
        return
    for candidate in range(ranking.count):
        curiosity += ranking.curiosity[candidate] * (candidate not in picks)
    share = min(_LEAST_EXPLORATION + _PER_DOUBT * curiosity / CANDIDATES, _MOST_EXPLORATION)
    slate.explored, slate.probability = uniform(seed, 0) < share, 1 - share
    if slate.explored and demotes(seed):
        for slot in range(1, SLATE_SIZE):
            picks[slot - 1], picks[slot] = picks[slot], picks[slot - 1]
        slate.probability = share * _DEMOTION
    elif slate.explored:
        drawn, left = NONE, uniform(seed, 2) * curiosity
        for candidate in range(ranking.count):
            if candidate not in picks and left >= 0:
                drawn, left = candidate, left - ranking.curiosity[candidate]
        picks[SLATE_SIZE - 1] = drawn
        slate.probability = share * (1 - _DEMOTION) * ranking.curiosity[drawn] / curiosity
