"""What a site has chosen about the learner: its policy, and what earns a reward."""

from collections.abc import Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.signal import Signal

FOLLOW = "follow"  # the reward for a followed slate; all others are named by their event's type
DEFAULT_REWARDS = MappingProxyType(
    {FOLLOW: 1.0, "cart": 3.0, "add_to_cart": 3.0, "purchase": 10.0, "download": 2.0, "rating": 2.0}
)
MAX_REWARD = 100.0  # of one step, either way, so that no value outgrows the weights


class Policy(IntEnum):
    DEFAULT = 0
    PAPER = 1  # as Preda et al. describe it
    PAPER_SHARED = 2  # and also items that share a concept with the current one


RULES = np.dtype(
    [
        ("follow", "f8"),
        ("gamma", "f8"),
        ("lambda_", "f8"),
        ("policy", "i8"),
        ("shadow", "?"),
        ("frozen", "?"),
        ("muted", "i8"),  # a bit for each signal
    ],
    align=True,
)


class Rules(NamedTuple):
    policy: Policy = Policy.DEFAULT
    rewards: Mapping[str, float] = DEFAULT_REWARDS
    gamma: float = 0.85
    lambda_: float = 0.8
    shadow: bool = False  # no slate is shown, so live ones are rewarded like replayed ones
    frozen: bool = False  # visitors move on, but the model learns nothing
    muted: tuple[Signal, ...] = ()  # for an ablation

    def under(self, policy: Policy) -> "Rules":
        """The same rewards, with this policy and its own γ and λ. The paper advises small ones."""
        own = Rules(policy, self.rewards, shadow=self.shadow)
        return own if policy is Policy.DEFAULT else own._replace(gamma=0.2, lambda_=0.5)

    def encoded(self) -> Array:
        fields = (
            self.rewards[FOLLOW],
            self.gamma,
            self.lambda_,
            self.policy,
            self.shadow,
            self.frozen,
        )
        return np.array([(*fields, sum(1 << signal for signal in self.muted))], RULES)
