"""Counts the transitions and the accepted features in logged sessions: passive ADP."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.tightening import mdp
from models.tightening.mdp import STATES, Action, Thresholds
from models.tightening.search import Step, Trail

SESSION_HALF_LIFE = 20_000  # later sessions
HORIZON = 10 * SESSION_HALF_LIFE  # all sessions before it together weigh a thousandth
# An action that is taken often needs no long memory, and so shows a change in behaviour sooner.
ACTION_HALF_LIFE = 1000  # later times that the same action was taken in the same state

_FIRST_STATE = np.zeros(128, np.int16)  # by a step's letter
_FIRST_STATE[list("".join(Step).encode())] = [
    mdp.QUERY,
    mdp.QUERY,
    mdp.SETTLED,
    mdp.ACCEPT,
    mdp.REJECT,
    mdp.MODIFY_AT_SUGGESTIONS,
    mdp.MODIFY_AT_RESULTS,
    mdp.ADD_TO_CART,
    mdp.LEFT,
]


class Evidence(NamedTuple):
    sessions: int
    counts: Array  # state × action × next state
    offered: dict[str, float]  # by feature
    accepted: dict[str, float]


def weigh(trails: Sequence[Trail], thresholds: Thresholds, *, fade: bool = True) -> Evidence:
    """`trails` come oldest first."""
    weights = np.exp2(np.arange(1 - len(trails), 1) * fade / SESSION_HALF_LIFE)
    sessions, rows, targets = _transitions(trails, thresholds)
    faded = weights[sessions] * np.exp2(_later_in_group(rows) * (-fade / ACTION_HALF_LIFE))
    counts = np.bincount(rows * STATES + targets, faded, STATES * len(Action) * STATES)
    return Evidence(
        len(trails),
        counts.reshape(STATES, len(Action), STATES),
        _by_feature([trail.offered for trail in trails], weights),
        _by_feature([trail.accepted for trail in trails], weights),
    )


def _transitions(trails: Sequence[Trail], thresholds: Thresholds) -> tuple[Array, Array, Array]:
    """For each transition: its session, its state and action as one number, and its next state."""
    paths = [trail.path for trail in trails]
    letters = np.frombuffer("".join(paths).encode(), np.uint8)
    sizes = thresholds.classify(
        _flat(trail.counts for trail in trails), _flat(trail.expected for trail in trails)
    )
    states = _FIRST_STATE[letters]
    states += sizes * (states < mdp.LEFT)
    actions = np.where(letters == ord(Step.QUERY_SUGGEST), Action.SUGGEST, mdp.FORCED[states])
    sessions = np.repeat(np.arange(len(trails), dtype=np.int32), list(map(len, paths)))

    # Each step is entered from the one before it or from the start, and the cart leads to the goal.
    first = np.diff(sessions, prepend=-1) != 0
    rows = states * len(Action) + actions.astype(np.int16)
    entered_from = np.where(first, mdp.START * len(Action) + Action.SHOW_FORM, np.roll(rows, 1))
    carted = letters == ord(Step.ADD_TO_CART)
    return (
        np.concatenate([sessions, sessions[carted]]),
        np.concatenate([entered_from, rows[carted]]).astype(np.int16),
        np.concatenate([states, mdp.GOAL + sizes[carted]]),
    )


def _flat(lists: Iterable[Iterable[int]]) -> Array:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def _later_in_group(groups: Array) -> Array:
    """For each element, how many equal ones come after it."""
    order, later = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    later[order] = np.cumsum(np.bincount(groups))[groups[order]] - np.arange(1, len(groups) + 1)
    return later


def _by_feature(names: Sequence[list[str]], weights: Array) -> dict[str, float]:
    numbers = defaultdict[str, int](count().__next__)
    features = np.fromiter(map(numbers.__getitem__, chain.from_iterable(names)), np.int64)
    totals = np.bincount(features, np.repeat(weights, list(map(len, names))))
    return dict(zip(numbers, totals.tolist(), strict=True))
