"""What the environment says about how the recommender learns."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct

from models.errors import InputError
from models.ontology.records import Combine, Recipe, Similarity
from models.recommend.rules import DEFAULT_REWARDS, FOLLOW, MAX_REWARD, Policy, Rules
from streams.settings import from_environment


class Learning(NamedTuple):
    rules: Rules = Rules()
    recipe: Recipe = Recipe()


class _Variables(Struct, rename=lambda field: f"TRODDEN_{field.upper()}"):
    policy: Literal["default", "paper", "paper-shared"] = "default"
    rewards: str = ""
    influence: Combine = "mean"
    similarity: Similarity = "tfidf"


_FORMS = {
    "TRODDEN_POLICY": "default, paper or paper-shared",
    "TRODDEN_INFLUENCE": "mean or max",
    "TRODDEN_SIMILARITY": "tfidf or lsa",
}
_REWARD = re.compile(r"\s*([^=]{1,64}?)\s*=\s*([+-]?\d*\.?\d+)\s*")


def read_learning() -> Learning:
    given = from_environment(_Variables, _FORMS)
    rewards = DEFAULT_REWARDS | dict(map(_reward, filter(str.strip, given.rewards.split(","))))
    rules = Rules(rewards=rewards).under(Policy[given.policy.upper().replace("-", "_")])
    return Learning(rules, Recipe(given.influence, given.similarity))


def _reward(pair: str) -> tuple[str, float]:
    def refusal(form: str) -> InputError:
        return InputError(f"TRODDEN_REWARDS must be {form}, so {pair.strip()!r} will not do.")

    if not (found := _REWARD.fullmatch(pair)):
        raise refusal("pairs such as purchase=20,newsletter=2")
    name, reward = found[1], float(found[2])
    if name in ("view", "session_end", "replay_end"):
        raise refusal(f"about {FOLLOW} or an event type of your own")
    if abs(reward) > MAX_REWARD:
        raise refusal(f"from {-MAX_REWARD:g} to {MAX_REWARD:g} each")
    if name == FOLLOW and reward <= 0:
        raise refusal(f"above 0 for {FOLLOW}, or nothing would rank items before the first reward")
    return name, reward
