"""The choice model p(c|s): a softmax over a linear term plus a CMAC, learned with Adagrad.

The softmax says which candidate is viewed next if any is. Whether any is, the *reach*, is a plain
running mean: learning both in one softmax ranks worse.
"""

import numpy as np

from models.arrays import Array, Record
from models.kernel import kernel
from models.recommend.cmac import CELLS, TILINGS, cell
from models.recommend.signal import SIGNALS, Signal
from models.recommend.signals import LEVEL
from models.recommend.visitor import CANDIDATES
from models.recommend.weights import CHOICE_SIZE, CHOICE_START, ONE, REACH_SIZE, REACH_START

_CELL_RATE, _LINEAR_RATE = 0.05, 0.01
_SQUARES_FLOOR = 0.5
_SQUARES_CAP = 1000 * ONE  # the rate stops falling here, so the model never stops adapting
_QUANTUM = 0.06  # the least error that is worth an update of the CMAC
_LINEAR_UNIT = 64  # a signal of this value is 1.0 to the linear term
_REACH_RATE = 0.01

assert 2 * (CELLS + SIGNALS) <= CHOICE_SIZE


def start_weights(weights: Array) -> None:
    """Before any learning, prefer what came next before, then what is related and popular."""
    weights[REACH_START : REACH_START + REACH_SIZE] = ONE // 2
    for signal in Signal.NEXT_SHARE, Signal.LATER_SHARE, Signal.AFFINITY, Signal.VIEWS_MEDIUM:
        weights[CHOICE_START + 2 * (CELLS + signal)] = (
            ONE if signal is Signal.NEXT_SHARE else ONE // 4
        )


@kernel
def predict(weights: Array, scratch: Record, visitor: Record) -> None:
    """Write the softmax of the visitor's pending candidates to `scratch.chance`."""
    scratch.logits[:] = 0
    for signal in range(SIGNALS):
        slope = np.int32(weights[CHOICE_START + 2 * (CELLS + signal)] // _LINEAR_UNIT)
        for candidate in range(CANDIDATES):
            scratch.logits[candidate] += slope * visitor.signals[signal, candidate]
    for tiling in range(TILINGS):
        for candidate in range(CANDIDATES):
            at = np.uint64(CHOICE_START) + np.uint64(2) * cell(visitor.signals, tiling, candidate)
            scratch.logits[candidate] += weights[at]

    largest = np.int32(-(2**30))
    for candidate in range(CANDIDATES):
        if visitor.candidates[candidate] != 0:
            largest = max(largest, scratch.logits[candidate])
    total = np.float32(1e-30)
    for candidate in range(CANDIDATES):
        logit = np.float32(max((scratch.logits[candidate] - largest) / ONE, -40))
        scratch.chance[candidate] = np.exp(logit) if visitor.candidates[candidate] != 0 else 0
        total += scratch.chance[candidate]
    for candidate in range(CANDIDATES):
        scratch.chance[candidate] /= total


@kernel
def _reach_cell(visitor: Record) -> int:
    depth = visitor.signals[Signal.DEPTH.value, 0] // LEVEL
    evidence = visitor.signals[Signal.EVIDENCE.value, 0] // LEVEL
    return int(REACH_START + depth * LEVEL + evidence)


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
    predict(weights, scratch, visitor)
    carry = (visitor.slate_id & 1023) / 1024 * _QUANTUM
    for candidate in range(CANDIDATES):
        error = np.float32(candidate == chosen) - scratch.chance[candidate]
        scratch.gain[candidate] = error
        if candidate != chosen and error > -_QUANTUM:
            # Small errors are handed on until they add up, which saves most of the updates.
            # The carry starts at a random level, so on average each gets its due.
            carry -= error
            error = np.float32(-_QUANTUM if carry >= _QUANTUM else 0)
            carry += error
        if error != 0:
            for tiling in range(TILINGS):
                _ascend(weights, cell(visitor.signals, tiling, candidate), error, _CELL_RATE)
    for signal in range(SIGNALS):
        gradient = np.float32(0)
        for candidate in range(CANDIDATES):
            gradient += scratch.gain[candidate] * np.float32(visitor.signals[signal, candidate])
        _ascend(
            weights, np.uint64(CELLS + signal), gradient / np.float32(_LINEAR_UNIT), _LINEAR_RATE
        )


@kernel
def _ascend(weights: Array, parameter: np.uint64, gradient: np.float32, rate: float) -> None:
    at = np.uint64(CHOICE_START) + np.uint64(2) * parameter
    beside = at + np.uint64(1)
    squares = min(weights[beside] + np.int32(gradient * gradient * np.float32(ONE)), _SQUARES_CAP)
    weights[beside] = squares
    spread = np.sqrt(np.float32(squares) + np.float32(_SQUARES_FLOOR * ONE))
    weights[at] += np.int32(np.rint(np.float32(rate * ONE**1.5) * gradient / spread))
