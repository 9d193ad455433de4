"""Sequential rules (Ludewig and Jannach 2018), with decay and the session's own earlier items."""

from itertools import product
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.baselines.top import TOP, choose, offer, write
from trodden.models.evaluation.past import DEPTH, Past
from trodden.models.kernel import entry_kernel

_STEPS = 10  # how far apart the two views of a rule may be


class Setting(NamedTuple):
    half_life: float  # of a rule's weight, in views of the whole site
    falloff: float  # a rule over d steps weighs 1 / d^falloff
    own: float  # see `top.choose`


GRID = [
    Setting(*values)
    for values in product(
        (np.inf, 100_000.0, 20_000.0, 6000.0, 2000.0), (4.0, 1.5), (0.0, 0.04, 0.12, 0.4)
    )
]


class _Rules(NamedTuple):
    """A place for every rule of the log. One that has not been seen yet weighs nothing."""

    of_view: Array  # view, steps back − 1 -> rule
    first: Array  # item -> the first of its rules
    consequents: Array


class SequentialRules:
    def __init__(self, past: Past) -> None:
        size, earlier = len(past.keys), past.previous
        pairs = np.zeros((len(past.items), _STEPS), np.int64)
        for step in range(_STEPS):
            pairs[:, step] = np.where(earlier < 0, 0, past.items[earlier] * size + past.items)
            earlier = np.where(earlier < 0, -1, past.previous[earlier])
        distinct, of_view = np.unique(pairs, return_inverse=True)
        first = np.searchsorted(distinct, np.arange(size + 1) * size)
        self._past, self._rules = past, _Rules(of_view, first, distinct % size)

    def __call__(self, setting: Setting, asked: Array) -> Array:
        return _rank(self._past, self._rules, setting, asked)


@entry_kernel
def _rank(past: Past, config: _Rules, setting: Setting, asked: Array) -> Array:
    rankings, tops = np.zeros((len(asked), DEPTH), np.int32), np.zeros(2, TOP)
    weights, counts = np.zeros(len(config.consequents)), np.zeros(len(past.keys))
    scores, by_step = np.zeros(len(past.keys)), np.arange(1.0, _STEPS + 1) ** -setting.falloff
    learned, unit, growth = 0, 1.0, 2 ** (1 / setting.half_life)
    for row, asked_view in enumerate(asked):
        for view in range(learned, asked_view + 1):
            unit *= growth  # what is new weighs more, which is the same as fading all else
            if unit > 1e100:
                weights /= unit
                unit = 1.0
            for step in range(_STEPS):
                weights[config.of_view[view, step]] += unit * by_step[step]
            counts[past.items[view]] += 1
            offer(tops[0], past.items[view], counts[past.items[view]])
        learned = asked_view + 1
        item, total = past.items[asked_view], 1e-300
        for rule in range(config.first[item], config.first[item + 1]):
            scores[config.consequents[rule]] = weights[rule]
            total += weights[rule]
        consequents = config.consequents[config.first[item] : config.first[item + 1]]
        choose(tops[1], past, asked_view, setting.own, consequents, scores, total)
        write(rankings[row], item, tops[1], tops[0])
    return rankings
