"""The decision process of query tightening (Ricci and Mahmood, section 3.1), and its solution."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np

from trodden.models.arrays import Array

# The classes of the result size c and of its estimate ec after tightening, which is no larger.
SIZES = ("s,s", "m,s", "m,m", "l,s", "l,m", "l,l")

# The start is one state. Each other pair of a page and a user action has one for each of SIZES.
START = 0
QUERY, ACCEPT, REJECT, MODIFY_AT_SUGGESTIONS, MODIFY_AT_RESULTS, ADD_TO_CART, GOAL = range(1, 43, 6)
# Two states are not in the paper. Its searchers never give up, and it has no query that leaves
# nothing to suggest. Those nearly always succeed, so among (s,s) they would flatter every action
# that leads there.
LEFT, SETTLED = 43, 44
STATES = 45
DECISIONS = slice(QUERY, QUERY + len(SIZES))

_TIE = 1e-12


class Action(IntEnum):
    EXECUTE = 0
    SUGGEST = 1
    SHOW_FORM = 2
    ADD = 3


# The only action of each state that has no choice.
FORCED = np.full(STATES, Action.EXECUTE.value)
FORCED[START] = FORCED[MODIFY_AT_SUGGESTIONS:ADD_TO_CART] = Action.SHOW_FORM
FORCED[ADD_TO_CART:GOAL] = Action.ADD


class Thresholds(msgspec.Struct, frozen=True):
    small: int = 20  # fewer results are few
    large: int = 40  # more are many

    def classify(self, count: Array | float, expected: Array | float) -> Array:
        """Which of SIZES a query is in, or each of an array of them."""
        sizes = np.array([count, np.minimum(count, expected)])
        c, ec = (sizes >= self.small).astype(np.int8) + (sizes > self.large)
        return np.asarray(c * (c + 1) // 2 + ec)


class Rewards(NamedTuple):
    cost: float = -0.04  # of every step that does not reach the goal
    goal: float = 1.0
    gamma: float = 0.85

    def earned(self, steps: Array, reached: Array) -> Array:
        """The return of so many steps, of which the last may have reached the goal."""
        costs = self.cost * (1 - self.gamma**steps) / (1 - self.gamma)
        return np.asarray(costs + reached * (self.goal - self.cost) * self.gamma ** (steps - 1.0))


def maximum_likelihood(counts: Array) -> Array:
    """The maximum-likelihood T(s, a, s') from counts of that shape, or from a stack of them.

    An action that was never taken in a decision state is held to do what the other does.
    """
    counts = counts.astype(float)
    choices = counts[..., DECISIONS, :2, :]
    choices[:] = np.where(choices.any(axis=-1, keepdims=True), choices, choices[..., ::-1, :])
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300))


def action_values(transitions: Array, rewards: Rewards, suggests: Array) -> Array:
    """Q(s, a) for every state and action, under the policy that `suggests` in some of SIZES."""
    entering = np.full(STATES, rewards.cost)
    entering[GOAL:LEFT] = rewards.goal
    policy = FORCED.copy()
    policy[DECISIONS] = suggests
    followed = transitions[..., np.arange(STATES), policy, :]
    system = np.eye(STATES) - rewards.gamma * followed
    values = np.linalg.solve(system, followed @ entering[:, None])[..., 0]
    return np.asarray(
        np.einsum("...san,...n->...sa", transitions, entering + rewards.gamma * values)
    )


def advantages(transitions: Array, rewards: Rewards, suggests: Array) -> Array:
    """How much better suggesting is than executing, in each decision state."""
    values = action_values(transitions, rewards, suggests)[..., DECISIONS, :]
    return np.asarray(values[..., Action.SUGGEST] - values[..., Action.EXECUTE])


def policy_iteration(
    transitions: Array,
    rewards: Rewards,
    start: Array,
    margins: Callable[[Array], Array] | None = None,
) -> Array:
    """Improve a policy until it is optimal or, with `margins`, until no gain exceeds its own."""
    suggests = start.copy()
    while True:
        gains = advantages(transitions, rewards, suggests) * np.where(suggests, -1, 1)
        better = gains > _TIE + (margins(suggests) if margins else 0)
        if not better.any():
            return suggests
        suggests ^= better
