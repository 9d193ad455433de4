"""The value function w, a hashed CMAC learned by SARSA(λ) with a trace for each visitor.

w(s, c) is the long-term reward if the visitor goes on to the candidate c, apart from any reward for
following the slate there, and w(s, none) is that of anything else. So it learns from every step,
recommended or not. Both sum tiles of the state, which they share, and tiles of the outcome.
"""

from collections.abc import Iterable

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import mix, row_of
from trodden.models.recommend.signals import LEVEL, Signal
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.record import INTERESTS, NONE, TRACE_STEPS, VALUE_TILINGS
from trodden.models.recommend.weights import ONE, VALUE_SIZE, VALUE_START, VALUE_VARIANCE

# A tile's step is 1 / (FIRST_VISITS + its visits), so a rare item's value is soon roughly known.
FIRST_VISITS, MOST_VISITS = 24, 200
_VARIANCE_STEP, _MOST_VARIANCE = 0.0005, 1000.0
_NOISE = 6.0  # in an advantage, over that in one tile, since errors reach many tiles and steps

_Tiles = tuple[int, int, int, int]


@kernel
def _tile(tiling: int, first: int, second: int) -> int:
    return VALUE_START + 2 * (mix(first, second * VALUE_TILINGS + tiling) % VALUE_SIZE)


@kernel
def _level(visitor: Record, signal: Signal, candidate: int) -> int:
    return int(np.int64(visitor.signals[signal.value, candidate]) // LEVEL)


@kernel
def state_tiles(visitor: Record) -> _Tiles:
    strongest = 0
    for entry in range(INTERESTS):
        if visitor.interest[entry] > visitor.interest[strongest]:
            strongest = entry
    x = visitor.interest[strongest] / visitor.views  # the largest entry of x(s)
    return (
        _tile(0, _level(visitor, Signal.DEPTH, 0), _level(visitor, Signal.RETURNED, 0)),
        _tile(1, int(np.int64(visitor.evidence)) // LEVEL, 0),
        _tile(2, visitor.history[0], 0),
        _tile(3, visitor.concepts[strongest], int(4 * x)),
    )


@kernel
def outcome_tiles(tables: Tables, visitor: Record, candidate: int) -> _Tiles:
    if candidate == NONE:
        return (
            _tile(4, visitor.history[0], -1),
            _tile(5, 0, -1),
            _tile(6, 0, -1),
            _tile(7, _level(visitor, Signal.DEPTH, 0), -1),
        )
    row = row_of(tables.item_index, visitor.candidates[candidate])
    return item_tiles(tables, visitor, candidate, row)


@kernel
def item_tiles(tables: Tables, visitor: Record, candidate: int, row: int) -> _Tiles:
    """The outcome's tiles for a candidate whose row is at hand."""
    item, depth = tables.items[row], _level(visitor, Signal.DEPTH, 0)
    return (
        _tile(4, visitor.candidates[candidate], 0),
        _tile(5, tables.concepts[item.concepts[0]].key, 0),
        _tile(6, _level(visitor, Signal.INTEREST, candidate), 0),
        _tile(7, depth, _level(visitor, Signal.RELATION, candidate)),
    )


@kernel
def total(weights: Array, tiles: Iterable[int]) -> float:
    found = 0
    for tile in tiles:
        found += weights[tile]
    return found / ONE


@kernel
def shrunk(weights: Array, item_tile: int, advantage: float) -> float:
    """Shrink an advantage towards 0 as far as it may be noise, as James and Stein's estimate does.

    Rare large rewards make values noisy, and a slate that followed the noise would lose clicks.
    """
    noise = _NOISE * weights[VALUE_VARIANCE] / ONE / (FIRST_VISITS + weights[item_tile + 1])
    return float(advantage**3 / (advantage**2 + noise + 1e-12))


@kernel
def trace(weights: Array, visitor: Record, tiles: Iterable[int]) -> None:
    """Put a step's tiles at the head of the visitor's trace."""
    for tiling, tile in enumerate(tiles):
        for step in range(TRACE_STEPS - 1, 0, -1):
            visitor.traces[step, tiling] = visitor.traces[step - 1, tiling]
        visitor.traces[0, tiling] = tile
        weights[tile + 1] += weights[tile + 1] < MOST_VISITS


@kernel
def reinforce(weights: Array, config: Record, visitor: Record, error: float) -> None:
    """Share a temporal-difference error among the visitor's traced steps."""
    change, square = error * ONE, min(error * error, _MOST_VARIANCE) * ONE
    if visitor.traces[0, 0] != 0:
        weights[VALUE_VARIANCE] += round(_VARIANCE_STEP * (square - weights[VALUE_VARIANCE]))
    for step in range(TRACE_STEPS):
        if visitor.traces[step, 0] == 0:
            break
        for tiling in range(VALUE_TILINGS):
            tile = visitor.traces[step, tiling]
            weights[tile] += round(change / (FIRST_VISITS + weights[tile + 1]))
        change *= config.gamma * config.lambda_
