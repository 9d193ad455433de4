"""Lays out the learned weights in one array of fixed-point integers, and moves them by Adagrad.

Integers add exactly and in any order, so a replica that adds a lesson's changes ends up with
the very same weights as the worker that learned them.
"""

from itertools import accumulate

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import kernel
from trodden.models.recommend.cmac import CELLS
from trodden.models.recommend.signal import INPUTS
from trodden.models.recommend.visitor import SLATE_SIZE

ONE = 1 << 20  # the integer that stands for 1.0
HIDDEN = 16  # units of the network
REMEMBERED = 2  # items of the history
MEMORY_SIZE, PULL_SIZE, VALUE_SIZE = 1 << 18, 1 << 15, 1 << 16

# The parameters of the choice model come first. Each has its sum of squared gradients at SQUARES.
(
    CMAC_START,
    LINEAR_START,
    SLOT_START,
    NETWORK_START,  # a row for each input, then the biases, then the output layer
    MEMORY_START,
    PULL_START,
    SQUARES,
) = accumulate([0, CELLS, INPUTS, SLATE_SIZE, (INPUTS + 2) * HIDDEN, MEMORY_SIZE, PULL_SIZE])
# Each tile of a value function is a weight, and after it how often the tile has been visited.
REACH_START, VALUE_START, PAPER_START, WEIGHTS = accumulate(
    [2 * SQUARES, 1 << 8, 2 * VALUE_SIZE, 2 * VALUE_SIZE]
)

_SQUARES_CAP = 1000.0  # the rate stops falling here, so the model never stops adapting
_WEIGHT_CAP = 64.0  # far beyond any useful weight, and far below an overflow


def is_visit_count(places: Array) -> Array:
    return np.asarray((places >= VALUE_START) & ((places - VALUE_START) % 2 == 1))


@kernel
def weight(weights: Array, parameter: int) -> np.float32:
    return np.float32(weights[np.uint64(parameter)]) * np.float32(1 / ONE)


@kernel
def ascend(weights: Array, parameter: int, gradient: np.float32, rate: float, floor: float) -> None:
    """One step of Adagrad. `floor` counts as squares already summed, and tames the first steps."""
    at, beside = np.uint64(parameter), np.uint64(parameter + SQUARES)
    square = min(gradient * gradient, np.float32(_SQUARES_CAP)) * np.float32(ONE)
    squares = min(np.int32(weights[beside] + np.int32(square)), np.int32(_SQUARES_CAP * ONE))
    weights[beside] = squares
    spread = np.sqrt(np.float32(squares) + np.float32(floor * ONE))
    moved = np.int32(
        weights[at] + np.int32(np.rint(np.float32(rate * ONE**1.5) * gradient / spread))
    )
    weights[at] = min(max(moved, np.int32(-_WEIGHT_CAP * ONE)), np.int32(_WEIGHT_CAP * ONE))
