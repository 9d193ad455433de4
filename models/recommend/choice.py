"""The choice model p(c|s): a softmax over a sum of terms, each learned with Adagrad.

The terms are a linear one, a CMAC and a small network over the signals; a memory of the candidate
beside each of the last two items; and, if it was shown, its slot and its own *pull*, by which an
item that nobody finds unaided can prove itself. The softmax says which candidate is viewed next if
any is. Whether any is, the *reach*, is a plain running mean: learning both in one ranks worse.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.prefetch import prefetch
from trodden.models.recommend.cmac import TILINGS, cell
from trodden.models.recommend.mixing import mix
from trodden.models.recommend.network import add_network, start_network, train_network
from trodden.models.recommend.signal import INPUTS, LEVEL, Signal
from trodden.models.recommend.visitor import CANDIDATES, SLATE_SIZE
from trodden.models.recommend.weights import (
    CMAC_START,
    LINEAR_START,
    MEMORY_SIZE,
    MEMORY_START,
    ONE,
    PULL_SIZE,
    PULL_START,
    REACH_START,
    REMEMBERED,
    SLOT_START,
    SQUARES,
    VALUE_START,
    ascend,
    weight,
)

INPUT_UNIT, INPUT_CENTRE = 64, 0.7  # an input is its signal / unit − centre

# The rate and the floor of each term.
_CELL, _LINEAR, _MEMORY = (0.03, 0.5), (0.01, 0.5), (0.15, 5.0)
_SLOT, _PULL, _NEW_PULL = (0.3, 2.0), (0.5, 1.0), (2.0, 1.0)
_QUANTUM = 0.06  # the least error that is worth an update of the CMAC and the memory
_REACH_RATE = 0.01
_MOST_LIFT = 100.0


def start_weights(weights: Array) -> None:
    """Before any learning, prefer what came next before, then what is related and popular."""
    weights[REACH_START:VALUE_START] = ONE // 2
    weights[SLOT_START : SLOT_START + SLATE_SIZE] = [ONE // 2] * (SLATE_SIZE - 1) + [3 * ONE // 2]
    weights[LINEAR_START + Signal.NEXT_SHARE] = ONE
    for signal in Signal.LATER_SHARE, Signal.AFFINITY, Signal.LIKENESS, Signal.VIEWS_MEDIUM:
        weights[LINEAR_START + signal] = ONE // 4
    start_network(weights)


@kernel
def memory_of(visitor: Record, position: int, candidate: int) -> int:
    earlier = visitor.history[position] if position < visitor.depth else 0
    return MEMORY_START + (mix(earlier + position, visitor.candidates[candidate]) & MEMORY_SIZE - 1)


@kernel
def _pull_of(visitor: Record, candidate: int) -> int:
    return int(PULL_START + (visitor.candidates[candidate] & PULL_SIZE - 1))


@kernel
def pull(weights: Array, visitor: Record, candidate: int) -> float:
    """How many times more this item gains by being shown than others do."""
    logit = weight(weights, _pull_of(visitor, candidate))
    return float(np.exp(logit)) if logit != 0 else 1.0


@kernel
def _slots_from(slot: int) -> range:
    """Slots count from 1. Each one's weight is what it has over the next, or the last over none."""
    return range(SLOT_START + slot - 1, SLOT_START + SLATE_SIZE if slot else 0)


@kernel
def _slot_term(weights: Array, slot: int) -> int:
    found = 0
    for parameter in _slots_from(slot):
        found += weights[parameter]
    return found


@kernel
def predict(weights: Array, scratch: Record, visitor: Record) -> None:
    """Write the softmax of the visitor's pending candidates to `scratch.chance`."""
    for candidate in range(CANDIDATES):
        for position in range(REMEMBERED):
            scratch.memories[position, candidate] = at = memory_of(visitor, position, candidate)
            prefetch(weights, at)
    for tiling in range(TILINGS):  # apart from the sums, this vectorises
        for candidate in range(CANDIDATES):
            scratch.cells[tiling, candidate] = CMAC_START + cell(visitor.signals, tiling, candidate)
    for candidate in range(CANDIDATES):
        slot = visitor.signals[Signal.SLOT.value, candidate]
        found = _slot_term(weights, slot) + weights[_pull_of(visitor, candidate)] if slot else 0
        for tiling in range(TILINGS):
            found += weights[scratch.cells[tiling, candidate]]
        for position in range(REMEMBERED):
            found += weights[scratch.memories[position, candidate]]
        scratch.logits[candidate] = found / ONE
        scratch.inputs[INPUTS, candidate] = 1
    for signal in range(INPUTS):
        slope = weight(weights, LINEAR_START + signal)
        for candidate in range(CANDIDATES):
            given = np.float32(visitor.signals[signal, candidate]) * np.float32(1 / INPUT_UNIT)
            scratch.inputs[signal, candidate] = given - np.float32(INPUT_CENTRE)
            scratch.logits[candidate] += slope * given
    add_network(weights, scratch)
    _softmax(scratch, visitor)


@kernel
def _softmax(scratch: Record, visitor: Record) -> None:
    largest = np.float32(-np.inf)
    for candidate in range(CANDIDATES):
        if visitor.candidates[candidate] != 0:
            largest = max(largest, scratch.logits[candidate])
    total = np.float32(1e-30)
    for candidate in range(CANDIDATES):
        logit = max(scratch.logits[candidate] - largest, np.float32(-20))
        scratch.chance[candidate] = np.exp(logit) if visitor.candidates[candidate] != 0 else 0
        total += scratch.chance[candidate]
    for candidate in range(CANDIDATES):
        scratch.chance[candidate] /= total


@kernel
def lift(weights: Array, slot: int) -> float:
    """How many times likelier an item is to be viewed for being shown in this slot, from 1."""
    return float(min(max(np.exp(_slot_term(weights, slot) / ONE), 1.0), _MOST_LIFT))


@kernel
def _reach_cell(visitor: Record) -> int:
    depth = visitor.signals[Signal.DEPTH.value, 0] // LEVEL
    return int(REACH_START + depth * LEVEL + visitor.evidence // LEVEL)


@kernel
def reach(weights: Array, visitor: Record) -> float:
    """The probability that the session goes on to one of the pending candidates."""
    return float(min(max(weights[_reach_cell(visitor)] / ONE, 0.01), 1.0))


@kernel
def learn_choice(weights: Array, scratch: Record, visitor: Record, chosen: int) -> None:
    """Learn that this candidate was viewed next, or that none was if `chosen` is negative."""
    at = _reach_cell(visitor)
    weights[at] += round(_REACH_RATE * (ONE * (chosen >= 0) - weights[at]))
    if chosen < 0:
        return
    for position in range(REMEMBERED):
        prefetch(weights, SQUARES + memory_of(visitor, position, chosen))
    predict(weights, scratch, visitor)
    carry = (visitor.slate_id & 1023) / 1024 * _QUANTUM
    for candidate in range(CANDIDATES):
        error = np.float32(candidate == chosen) - scratch.chance[candidate]
        scratch.errors[candidate] = error
        slot = visitor.signals[Signal.SLOT.value, candidate]
        if slot != 0:
            pace = _NEW_PULL if visitor.signals[Signal.NEWNESS.value, candidate] else _PULL
            ascend(weights, _pull_of(visitor, candidate), error, *pace)
        if visitor.slate.explored:  # in other slates, the slot says only what was expected anyway
            for parameter in _slots_from(slot):
                ascend(weights, parameter, error, *_SLOT)
        if candidate != chosen and error > -_QUANTUM:
            # Small errors are handed on until they add up, which saves most of the updates.
            # The carry starts at a random level, so on average each gets its due.
            carry -= error
            error = np.float32(-_QUANTUM if carry >= _QUANTUM else 0)
            carry += error
        if error != 0:
            for tiling in range(TILINGS):
                ascend(weights, scratch.cells[tiling, candidate], error, *_CELL)
            for position in range(REMEMBERED):
                ascend(weights, scratch.memories[position, candidate], error, *_MEMORY)
    for signal in range(INPUTS):
        gradient = np.float32(0)
        for candidate in range(CANDIDATES):
            gradient += scratch.errors[candidate] * scratch.inputs[signal, candidate]
        ascend(weights, LINEAR_START + signal, gradient, *_LINEAR)
    train_network(weights, scratch)
