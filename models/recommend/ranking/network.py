"""A term of the choice model: one hidden layer, for what no grid over two signals can see."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.signals import SIGNALS
from trodden.models.recommend.visitor.record import CANDIDATES
from trodden.models.recommend.weights import HIDDEN, NETWORK_START, ONE, Adagrad, ascend, weight

_ADAGRAD = Adagrad(rate=0.12, floor=0.01)
_INPUT_SCALE, _OUTPUT_SCALE = 0.35, 0.08  # of the first weights
_OUTPUT = (SIGNALS + 1) * HIDDEN  # where the output layer starts, after the signals and the bias

NETWORK = np.dtype(
    [
        ("inputs", "f4", (SIGNALS + 1, CANDIDATES)),
        ("hidden", "f4", (CANDIDATES, HIDDEN)),
        ("hidden_errors", "f4", (CANDIDATES, HIDDEN)),
        ("layers", "f4", _OUTPUT + HIDDEN),  # its weights as floats
        ("gradient", "f4", _OUTPUT + HIDDEN),
    ]
)


def initialise_network(weights: Array) -> None:
    """Scatter the weights by a hash, which unlike a generator is the same in every release."""
    scatter = keys_of(map(str, range(_OUTPUT + HIDDEN))).reshape(-1, HIDDEN) / 2.0**63
    scatter *= np.array([_INPUT_SCALE] * SIGNALS + [0, _OUTPUT_SCALE])[:, None]
    weights[NETWORK_START : NETWORK_START + scatter.size] = (scatter * ONE).ravel()


# The innermost loops below sum into a local, which lets the compiler vectorise those around them.


@kernel
def forward(weights: Array, choice: Record) -> None:
    """Add the network's output for its inputs to the choice model's logits."""
    network = choice.network
    for at in range(len(network.layers)):
        network.layers[at] = weight(weights, NETWORK_START + at)
    for candidate in range(CANDIDATES):
        for unit in range(HIDDEN):
            total = np.float32(0)
            for row in range(SIGNALS + 1):
                total += network.layers[row * HIDDEN + unit] * network.inputs[row, candidate]
            network.hidden[candidate, unit] = total if total > 0 else np.float32(0)
    for candidate in range(CANDIDATES):
        total = np.float32(0)
        for unit in range(HIDDEN):
            total += network.layers[_OUTPUT + unit] * network.hidden[candidate, unit]
        choice.logits[candidate] += total


@kernel
def backward(weights: Array, choice: Record) -> None:
    """Propagate the choice model's errors back through the last forward pass."""
    network = choice.network
    for unit in range(HIDDEN):
        total = np.float32(0)
        for candidate in range(CANDIDATES):
            error, active = choice.errors[candidate], network.hidden[candidate, unit]
            passed = error * network.layers[_OUTPUT + unit]
            network.hidden_errors[candidate, unit] = passed if active > 0 else np.float32(0)
            total += error * active
        network.gradient[_OUTPUT + unit] = total
    for row in range(SIGNALS + 1):
        for unit in range(HIDDEN):
            total = np.float32(0)
            for candidate in range(CANDIDATES):
                total += network.inputs[row, candidate] * network.hidden_errors[candidate, unit]
            network.gradient[row * HIDDEN + unit] = total
    for at in range(len(network.gradient)):
        ascend(weights, NETWORK_START + at, network.gradient[at], _ADAGRAD)
