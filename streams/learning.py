"""What the environment says about how the recommender learns."""

import re
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, to_builtins

from trodden.models.errors import InputError
from trodden.models.ontology.records import Combine, Recipe, Similarity
from trodden.models.recommend.rules import DEFAULT_REWARDS, FOLLOW, MAX_REWARD, Policy, Rules
from trodden.streams.rollout import Baseline, Rollout
from trodden.streams.settings import from_environment


class Learning(NamedTuple):
    rules: Rules = Rules()
    recipe: Recipe = Recipe()
    rollout: Rollout = Rollout()


class _Variables(Struct, rename=lambda field: f"TRODDEN_{field.upper()}"):
    policy: Literal["default", "paper", "paper-shared"] = "default"
    rewards: str = ""
    influence: Combine = "mean"
    similarity: Similarity = "tfidf"
    mode: Literal["live", "shadow"] = "live"
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0
    baseline: Baseline = "item-to-item"


_FORMS = {
    "TRODDEN_POLICY": "default, paper or paper-shared",
    "TRODDEN_INFLUENCE": "mean or max",
    "TRODDEN_SIMILARITY": "tfidf or lsa",
    "TRODDEN_MODE": "live or shadow",
    "TRODDEN_HOLDOUT": "a share from 0 to 1",
    "TRODDEN_BASELINE": "item-to-item or same",
}
_REWARD = re.compile(r"\s*([^=]{1,64}?)\s*=\s*([+-]?\d*\.?\d+)\s*")


def read_learning() -> Learning:
    given = from_environment(_Variables, _FORMS)
    rewards = DEFAULT_REWARDS | dict(map(_reward, filter(str.strip, given.rewards.split(","))))
    rules = Rules(rewards=rewards, shadow=given.mode == "shadow").under(
        Policy[given.policy.upper().replace("-", "_")]
    )
    return Learning(
        rules,
        Recipe(given.influence, given.similarity),
        Rollout(given.holdout * (not rules.shadow), given.baseline),
    )


def learning_variables() -> dict[str, str]:
    """The value in force of each variable, spelled so that equal settings are equal text."""
    given = from_environment(_Variables, _FORMS)
    rewards = sorted(read_learning().rules.rewards.items() - DEFAULT_REWARDS.items())
    given.rewards = ",".join(f"{name}={reward:g}" for name, reward in rewards)
    values = to_builtins(given).items()
    return {name: it if isinstance(it, str) else f"{it:g}" for name, it in values}


def _reward(pair: str) -> tuple[str, float]:
    def refusal(form: str) -> InputError:
        return InputError(f"TRODDEN_REWARDS must be {form}, so {pair.strip()!r} will not do.")

    if not (found := _REWARD.fullmatch(pair)):
        raise refusal("pairs such as purchase=20,newsletter=2")
    name, reward = found[1], float(found[2])
    if name in ("view", "session_end", "replay_end", "impression", "erase"):
        raise refusal(f"about {FOLLOW} or an event type of your own")
    if abs(reward) > MAX_REWARD:
        raise refusal(f"from {-MAX_REWARD:g} to {MAX_REWARD:g} each")
    if name == FOLLOW and reward <= 0:
        raise refusal(f"above 0 for {FOLLOW}, or nothing would rank items before the first reward")
    return name, reward
