"""The click model: whether a candidate is clicked for being shown, if the visitor reads so far.

    logit = log p(c|s) + seen + passed over + near-copy
            + linear(signals) + CMAC(signals) + cross + item bias + slot

It starts from the forecast p(c|s), and from the belief that an item is seldom clicked if it has
been seen, has been passed over, or is a near-copy. Those three terms learn fast, so a site's clicks
soon overrule them. The others learn slowly, since clicks are few and the forecast is good. Each
strategy has its own weights, but for the item bias, and its own forecast.

As in the cascade model (Craswell et al. 2008), a visitor reads a slate from the top and stops at a
click, so the items below it teach nothing. Each term is learned by Adagrad on the log-likelihood.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import low_bits, mix
from trodden.models.recommend.ranking.terms import INPUT_CENTRE, INPUT_UNIT
from trodden.models.recommend.signals import CLICK_PAIRS, FLAG, LEVEL, SIGNALS, Signal, log_steps
from trodden.models.recommend.weights import (
    CLICK_CMAC_START,
    CLICK_CROSS_SIZE,
    CLICK_CROSS_START,
    CLICK_LINEAR_START,
    CLICK_NEAR_COPY,
    CLICK_PASSED_OVER,
    CLICK_SEEN_START,
    CLICK_SLOT_START,
    GRID_SIDE,
    ITEM_BIAS_SIZE,
    ITEM_BIAS_START,
    ONE,
    PER_STRATEGY,
    SHOWINGS_START,
    Adagrad,
    ascend,
    weight,
)

# The terms before any click. A slot's is this times the logarithm of its number.
_INTERCEPT, _PASSED_OVER, _SLOT = -0.7, -1.3, -0.5
# By strategy. Orders tell the basket model whether near-copies are bought together.
_SEEN, _NEAR_COPY = np.array([-3.0, -1.5, -0.5, -1.5]), np.array([-2.5, -2.5, -0.4, -1.5])

_FAST, _BRISK = Adagrad(rate=1.0, floor=1.0), Adagrad(rate=0.15, floor=1.0)
_PASSING = Adagrad(rate=0.4, floor=1.0)
_ITEM_BIAS, _CMAC = Adagrad(rate=0.03, floor=1.0), Adagrad(rate=0.04, floor=1.0)
_LINEAR, _CROSS = Adagrad(rate=0.025, floor=1.0), Adagrad(rate=0.2, floor=1.0)

_PAIRS = np.array(CLICK_PAIRS, np.uint8)
_CENTRE = round(INPUT_UNIT * INPUT_CENTRE)  # as a signal's byte
_CERTAIN = 255
_MOST_SHOWINGS = 1 << 20


@kernel
def forecast_byte(chance: float) -> int:
    """LEVEL less for each halving."""
    return max(_CERTAIN + log_steps(min(chance, 1.0)), 0)


@kernel
def log_chance(forecast: int) -> np.float32:
    """The inverse of `forecast_byte`, as a natural logarithm."""
    return np.float32((np.int64(forecast) - _CERTAIN) * np.log(2.0) / LEVEL)


@kernel
def _tile(own: int, signals: Array, tiling: int) -> int:
    row, column = signals[_PAIRS[tiling, 0]] // LEVEL, signals[_PAIRS[tiling, 1]] // LEVEL
    return int(own + CLICK_CMAC_START + (tiling * GRID_SIDE + row) * GRID_SIDE + column)


@kernel
def click_cross_of(strategy: int, origin: int, item_key: int) -> int:
    """The place of the weight for this item on the page of that one."""
    hashed = mix(
        int(np.int64(low_bits(origin)) + (np.int64(strategy) << 32)), int(low_bits(item_key))
    )
    return CLICK_CROSS_START + (hashed & CLICK_CROSS_SIZE - 1)


@kernel
def _hashed(item_key: int) -> int:
    return int(item_key & ITEM_BIAS_SIZE - 1)


@kernel
def item_bias(weights: Array, item_key: int) -> np.float32:
    return weight(weights, ITEM_BIAS_START + _hashed(item_key))


@kernel
def showings(weights: Array, item_key: int) -> int:
    """How often the item has been read in a slate."""
    return int(weights[SHOWINGS_START + _hashed(item_key)])


@kernel
def seen_term(weights: Array, strategy: int, relation: int) -> float:
    """`relation` is the item's byte of that signal."""
    start = strategy * PER_STRATEGY + CLICK_SEEN_START
    learned = weights[start] + weights[start + relation // LEVEL]
    return float(_SEEN[strategy] + learned / ONE) if relation else 0.0


@kernel
def near_copy_term(weights: Array, strategy: int) -> float:
    return float(_NEAR_COPY[strategy] + weight(weights, strategy * PER_STRATEGY + CLICK_NEAR_COPY))


@kernel
def slot_term(weights: Array, strategy: int, slot: int) -> float:
    learned = weight(weights, strategy * PER_STRATEGY + CLICK_SLOT_START + slot)
    return float(_SLOT * np.log(1.0 + slot) + learned)


@kernel
def linear_term(weights: Array, strategy: int, signals: Array) -> int:
    """In units of 1 / (ONE × INPUT_UNIT). On its own, it vectorises over the candidates."""
    start, found = strategy * PER_STRATEGY + CLICK_LINEAR_START, 0
    for signal in range(SIGNALS):
        found += weights[np.uint64(start + signal)] * (np.int64(signals[signal]) - _CENTRE)
    return found


@kernel
def attraction(
    weights: Array,
    strategy: int,
    signals: Array,
    linear: int,
    forecast: int,
    origin: int,
    item_key: int,
) -> float:
    """The logit, but for the slot's term."""
    found = np.int64(weights[ITEM_BIAS_START + _hashed(item_key)])
    found += weights[click_cross_of(strategy, origin, item_key)]
    own = strategy * PER_STRATEGY
    for tiling in range(len(_PAIRS)):
        found += weights[_tile(own, signals, tiling)]
    logit = _INTERCEPT + log_chance(forecast) + (found + linear / INPUT_UNIT) / ONE
    passed_over, relation = signals[Signal.PASSED_OVER.value], signals[Signal.RELATION.value]
    logit += (_PASSED_OVER + weight(weights, own + CLICK_PASSED_OVER)) * passed_over / FLAG
    logit += seen_term(weights, strategy, relation)
    if signals[Signal.NEAR_COPY.value]:
        logit += near_copy_term(weights, strategy)
    return float(logit)


@kernel
def sigmoid(logit: float) -> float:
    return float(1 / (1 + np.exp(np.float32(-logit))))


@kernel
def learn_click(weights: Array, impression: Record, clicked: float, is_correction: bool) -> None:
    """A correction adds a click to an impression that has been learned as passed over."""
    signals, item, error = impression.signals, _hashed(impression.item), np.float32(clicked)
    strategy, own = impression.strategy, impression.strategy * PER_STRATEGY
    if strategy >= len(_SEEN):  # such a slate keeps its own order
        return
    if not is_correction:
        linear, origin = linear_term(weights, strategy, signals), impression.origin
        logit = attraction(
            weights, strategy, signals, linear, impression.forecast, origin, impression.item
        )
        error = np.float32(clicked - sigmoid(logit + slot_term(weights, strategy, impression.slot)))
        weights[SHOWINGS_START + item] += weights[SHOWINGS_START + item] < _MOST_SHOWINGS
    if impression.forecast == 0:  # it was no candidate, so nothing else is known of it
        return
    ascend(weights, own + CLICK_SLOT_START + impression.slot, error, _BRISK)
    is_new, relation = signals[Signal.NEWNESS.value] > 0, signals[Signal.RELATION.value]
    ascend(weights, ITEM_BIAS_START + item, error, _FAST if is_new else _ITEM_BIAS)
    if not is_new:  # whose item bias takes all the credit, and carries it to other pages
        ascend(weights, click_cross_of(strategy, impression.origin, impression.item), error, _CROSS)
    if relation:
        ascend(weights, own + CLICK_SEEN_START, error, _FAST)
        ascend(weights, own + CLICK_SEEN_START + relation // LEVEL, error, _BRISK)
    if signals[Signal.NEAR_COPY.value]:
        ascend(weights, own + CLICK_NEAR_COPY, error, _FAST)
    passed_over = np.float32(signals[Signal.PASSED_OVER.value] / FLAG)
    ascend(weights, own + CLICK_PASSED_OVER, error * passed_over, _PASSING)
    for tiling in range(len(_PAIRS)):
        ascend(weights, _tile(own, signals, tiling), error, _CMAC)
    for signal in range(SIGNALS):
        given = np.float32(np.int64(signals[signal]) - _CENTRE) * np.float32(1 / INPUT_UNIT)
        ascend(weights, own + CLICK_LINEAR_START + signal, error * given, _LINEAR)
