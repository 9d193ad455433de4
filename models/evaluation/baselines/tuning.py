"""Tunes a baseline online: each stretch of views gets the parameters that did best before it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.view_log import DEPTH, ViewLog, is_omitted, ranks_of
from trodden.models.recommend.visitor.record import SLATE_SIZE

_STRETCHES = 20
_MEMORY = 0.8  # how much of a stretch's hits still count one stretch later

_Params = TypeVar("_Params")


def tuned(
    rank: Callable[[_Params, Array], Array],
    grid: Sequence[_Params],
    trials: int,
    log: ViewLog,
    queries: Array,
) -> Array:
    """Each point of the grid is tried on about `trials` views. Until then, the first one holds."""
    rankings, following = np.zeros((len(queries), DEPTH), np.int32), log.following()
    if not len(queries):
        return rankings
    first = max(0, 2 * queries[0] - len(following))  # as long before the queries as they last
    answerable = first + np.flatnonzero(following[first:] >= 0)
    answerable = answerable[~is_omitted(log, answerable, log.items[following[answerable]])]
    tried = answerable[:: 1 + len(answerable) // trials].copy()  # strides would compile anew
    edges = np.linspace(first, len(following), _STRETCHES + 1)[1:-1]
    known_in = np.searchsorted(edges, following[tried], "right")

    hits = np.zeros((len(grid), _STRETCHES))
    for number, params in enumerate(grid):
        ranks = ranks_of(log.items[following[tried]], rank(params, tried)[:, :SLATE_SIZE])
        hits[number] = np.bincount(known_in, ranks > 0, _STRETCHES)
    ago = np.arange(_STRETCHES) - np.arange(_STRETCHES)[:, None]
    choices = (hits @ np.where(ago > 0, _MEMORY**ago, 0)).argmax(axis=0)

    chosen = choices[np.searchsorted(edges, queries, "right")]
    for number in np.unique(chosen):
        rankings[chosen == number] = rank(grid[number], queries[chosen == number])
    return rankings
