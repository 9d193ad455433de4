"""A term of the choice model: one hidden layer, for what no grid over two signals can see."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.keys import keys_of
from trodden.models.recommend.signal import INPUTS
from trodden.models.recommend.visitor import CANDIDATES
from trodden.models.recommend.weights import HIDDEN, NETWORK_START, ONE, ascend, weight

_RATE, _FLOOR = 0.12, 0.01
_OUTPUT = (INPUTS + 1) * HIDDEN  # where the output layer starts among the weights


def start_network(weights: Array) -> None:
    """Scatter the weights by a hash, which unlike a generator is the same in every release."""
    scatter = keys_of(map(str, range((INPUTS + 2) * HIDDEN))).reshape(-1, HIDDEN) / 2.0**63
    scatter *= np.array([0.35] * INPUTS + [0, 0.08])[:, None]
    weights[NETWORK_START : NETWORK_START + scatter.size] = (scatter * ONE).ravel()


# The innermost loops below sum into a local, which lets the compiler vectorise those around them.


@kernel
def add_network(weights: Array, scratch: Record) -> None:
    """Add the network's output for `scratch.inputs` to the logits."""
    for at in range(len(scratch.layers)):
        scratch.layers[at] = weight(weights, NETWORK_START + at)
    for candidate in range(CANDIDATES):
        for unit in range(HIDDEN):
            total = np.float32(0)
            for row in range(INPUTS + 1):
                total += scratch.layers[row * HIDDEN + unit] * scratch.inputs[row, candidate]
            scratch.hidden[candidate, unit] = total if total > 0 else np.float32(0)
    for candidate in range(CANDIDATES):
        total = np.float32(0)
        for unit in range(HIDDEN):
            total += scratch.layers[_OUTPUT + unit] * scratch.hidden[candidate, unit]
        scratch.logits[candidate] += total


@kernel
def train_network(weights: Array, scratch: Record) -> None:
    """Propagate `scratch.errors` back through the last `add_network`."""
    for unit in range(HIDDEN):
        total = np.float32(0)
        for candidate in range(CANDIDATES):
            error, active = scratch.errors[candidate], scratch.hidden[candidate, unit]
            blame = error * scratch.layers[_OUTPUT + unit]
            scratch.blame[candidate, unit] = blame if active > 0 else np.float32(0)
            total += error * active
        scratch.gradient[_OUTPUT + unit] = total
    for row in range(INPUTS + 1):
        for unit in range(HIDDEN):
            total = np.float32(0)
            for candidate in range(CANDIDATES):
                total += scratch.inputs[row, candidate] * scratch.blame[candidate, unit]
            scratch.gradient[row * HIDDEN + unit] = total
    for at in range(len(scratch.gradient)):
        ascend(weights, NETWORK_START + at, scratch.gradient[at], _RATE, _FLOOR)
