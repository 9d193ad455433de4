"""A policy for query tightening, how it decides, and how evidence revises it."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from models.arrays import Array
from models.tightening import mdp
from models.tightening.evidence import Evidence
from models.tightening.mdp import SIZES, Rewards, Thresholds
from models.tightening.search import Decision, can_narrow

NUTKING: tuple[Decision, ...] = ("execute",) * 3 + ("suggest",) * 3
LEAST_EVIDENCE = 30  # faded observations of each action, before a state's action may change

_STANDARD_ERRORS = 3
_LEAST_GAIN = 0.002  # of the goal's reward
_DRAWS = 200
_UNTRIED_RATE = 1 / 3  # what each of three features gets if one is always accepted
_LEAST_RATE = 0.02  # so that a feature which narrows very well is still offered now and then
_LEAST_RATE_CHANGE = 0.15


class Policy(msgspec.Struct, frozen=True):
    actions: Annotated[tuple[Decision, ...], msgspec.Meta(min_length=6, max_length=6)] = NUTKING
    thresholds: Thresholds = Thresholds()
    acceptance: dict[str, float] = {}  # how often each feature is accepted when it is offered

    def suggests(self) -> Array:
        return np.array([action == "suggest" for action in self.actions])

    def rates(self, features: Sequence[str]) -> Array:
        return np.array([self.acceptance.get(feature, _UNTRIED_RATE) for feature in features])

    def decide(self, count: int, expected: float) -> Decision:
        if not can_narrow(count, expected):
            return "execute"
        return self.actions[self.thresholds.classify(count, round(expected))]

    def for_session(self, session: str, exploration: float) -> "Policy":
        """This very policy, or for that share of sessions one of all 64, picked by the session."""
        draw, bits = divmod(xxh3_64_intdigest(session.encode()), 2 ** len(SIZES))
        if draw >= exploration * 2 ** (64 - len(SIZES)):
            return self
        return self.doing([bits >> size & 1 for size in range(len(SIZES))])

    def doing(self, suggests: Sequence[int] | Array) -> "Policy":
        actions = tuple("suggest" if it else "execute" for it in suggests)
        return msgspec.structs.replace(self, actions=actions)


def revised(policy: Policy, evidence: Evidence, rewards: Rewards) -> Policy:
    """Policy iteration, in which nothing changes unless the evidence is beyond doubt."""
    # Transitions that the counts make plausible, by the Bayesian bootstrap.
    draws = np.random.default_rng(0).gamma(evidence.counts, size=(_DRAWS, *evidence.counts.shape))
    plausible = mdp.likeliest(draws)
    thin = observations(evidence).min(axis=1) < LEAST_EVIDENCE

    def doubt(suggests: Array) -> Array:
        error = mdp.advantages(plausible, rewards, suggests).std(axis=0)
        return np.where(thin, np.inf, _STANDARD_ERRORS * error + _LEAST_GAIN * rewards.goal)

    transitions = mdp.likeliest(evidence.counts)
    improved = policy.doing(mdp.policy_iteration(transitions, rewards, policy.suggests(), doubt))
    return msgspec.structs.replace(improved, acceptance=_acceptance(policy, evidence))


def observations(evidence: Evidence) -> Array:
    """For each of SIZES, how often queries were executed and how often features were suggested."""
    return np.asarray(evidence.counts[mdp.DECISIONS, :2].sum(axis=-1))


def _acceptance(policy: Policy, evidence: Evidence) -> dict[str, float]:
    rates = dict(policy.acceptance)
    for feature, offers in evidence.offered.items():
        if offers >= LEAST_EVIDENCE:
            rate = max(evidence.accepted.get(feature, 0) / offers, _LEAST_RATE)
            doubt = _LEAST_RATE_CHANGE + _STANDARD_ERRORS * 0.5 / offers**0.5
            if abs(rate - rates.get(feature, _UNTRIED_RATE)) > doubt:
                rates[feature] = round(rate, 2)
    return rates
