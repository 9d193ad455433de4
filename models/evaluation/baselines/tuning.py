"""Tunes a peer as it goes: each stretch of views gets the setting that had done best before it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.past import DEPTH, Past, places_of
from trodden.models.recommend.visitor.record import SLATE_SIZE

_STRETCHES = 20
_MEMORY = 0.8  # how much of a stretch's hits still count one stretch later

_Setting = TypeVar("_Setting")


def tuned(
    rank: Callable[[_Setting, Array], Array],
    grid: Sequence[_Setting],
    trials: int,
    past: Past,
    asked: Array,
) -> Array:
    """Every setting is tried on about `trials` views. Until then, the first one holds."""
    rankings, following = np.zeros((len(asked), DEPTH), np.int32), past.following()
    if not len(asked):
        return rankings
    first = max(0, 2 * asked[0] - len(following))  # as long before the asked views as they last
    answerable = first + np.flatnonzero(following[first:] >= 0)
    tried = answerable[:: 1 + len(answerable) // trials].copy()  # strides would compile anew
    edges = np.linspace(first, len(following), _STRETCHES + 1)[1:-1]
    known_in = np.searchsorted(edges, following[tried], "right")

    hits = np.zeros((len(grid), _STRETCHES))
    for number, setting in enumerate(grid):
        places = places_of(past.items[following[tried]], rank(setting, tried)[:, :SLATE_SIZE])
        hits[number] = np.bincount(known_in, places > 0, _STRETCHES)
    ago = np.arange(_STRETCHES) - np.arange(_STRETCHES)[:, None]
    choices = (hits @ np.where(ago > 0, _MEMORY**ago, 0)).argmax(axis=0)

    chosen = choices[np.searchsorted(edges, asked, "right")]
    for number in np.unique(chosen):
        rankings[chosen == number] = rank(grid[number], asked[chosen == number])
    return rankings
