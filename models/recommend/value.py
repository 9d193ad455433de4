"""The value function q, a hashed CMAC learned by SARSA(λ) with a trace for each visitor.

q(s, c) is the long-term reward when the visitor follows the slate to item c, and q(s, none) when
they do anything else. Both sum tiles of the state, which they share, and tiles of the outcome.
"""

import numpy as np

from models.arrays import Array, Record
from models.kernel import kernel
from models.recommend.index import slot_of
from models.recommend.mixing import mix
from models.recommend.signal import Signal
from models.recommend.signals import LEVEL
from models.recommend.tables import Tables
from models.recommend.visitor import INTERESTS, TRACE_STEPS, VALUE_TILINGS
from models.recommend.weights import ONE, VALUE_SIZE, VALUE_START

GAMMA, LAMBDA, ALPHA = 0.7, 0.5, 0.04
REWARD = 1.0  # for a followed slate; it is also where q(s, c) starts
NONE = -1  # in place of a candidate

_Tiles = tuple[int, int, int, int]


@kernel
def _tile(tiling: int, first: int, second: int) -> int:
    return VALUE_START + mix(first, second * VALUE_TILINGS + tiling) % VALUE_SIZE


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
        _tile(1, _level(visitor, Signal.EVIDENCE, 0), 0),
        _tile(2, visitor.history[0], 0),
        _tile(3, visitor.concepts[strongest], int(4 * x)),
    )


@kernel
def outcome_tiles(tables: Tables, visitor: Record, candidate: int) -> _Tiles:
    depth = _level(visitor, Signal.DEPTH, 0)
    if candidate == NONE:
        return _tile(4, 0, -1), _tile(5, 0, -1), _tile(6, 0, -1), _tile(7, depth, -1)
    key = visitor.candidates[candidate]
    concept = tables.items[slot_of(tables.item_index, key)].concepts[0]
    return (
        _tile(4, key, 0),
        _tile(5, tables.concepts[concept].key, 0),
        _tile(6, _level(visitor, Signal.INTEREST, candidate), 0),
        _tile(7, depth, _level(visitor, Signal.RELATION, candidate)),
    )


@kernel
def total(weights: Array, tiles: _Tiles) -> float:
    found = 0
    for tile in tiles:
        found += weights[tile]
    return found / ONE


@kernel
def outcome_value(tables: Tables, visitor: Record, candidate: int) -> float:
    """q(s, c) or q(s, none), less the part that belongs to the state alone."""
    start = 0.0 if candidate == NONE else REWARD
    return start + total(tables.weights, outcome_tiles(tables, visitor, candidate))


@kernel
def trace(tables: Tables, visitor: Record, followed: int) -> float:
    """Put the outcome of the pending slate at the head of the trace, and return r − q of it."""
    for step in range(TRACE_STEPS - 1, 0, -1):
        for tiling in range(VALUE_TILINGS):
            visitor.traces[step, tiling] = visitor.traces[step - 1, tiling]
    state = state_tiles(visitor)
    for tiling, tile in enumerate(state + outcome_tiles(tables, visitor, followed)):
        visitor.traces[0, tiling] = tile
    reward = 0.0 if followed == NONE else REWARD
    return reward - total(tables.weights, state) - outcome_value(tables, visitor, followed)


@kernel
def reinforce(weights: Array, visitor: Record, error: float) -> None:
    """Share a temporal-difference error among the visitor's traced steps."""
    change = ALPHA / VALUE_TILINGS * error * ONE
    for step in range(TRACE_STEPS):
        if visitor.traces[step, 0] == 0:
            break
        for tiling in range(VALUE_TILINGS):
            weights[visitor.traces[step, tiling]] += round(change)
        change *= GAMMA * LAMBDA
