"""Gathers what `trodden tightening show` and the dashboard say of the policy."""

import msgspec

from trodden.models.tightening import mdp
from trodden.models.tightening.evidence import Evidence
from trodden.models.tightening.mdp import SIZES, Action, Rewards
from trodden.models.tightening.policy import TighteningPolicy, observations
from trodden.models.tightening.search import Decision
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.policies import Version, read_versions
from trodden.streams.store.kafka.searches import gather_evidence
from trodden.streams.store.redis.database import Database

_CHOICES = {"execute": Action.EXECUTE, "suggest": Action.SUGGEST}


class StateReview(msgspec.Struct):
    action: Decision
    values: dict[str, float | None]  # Q of each action, if it has been tried
    evidence: dict[str, float]  # how often, with older times faded


class Review(msgspec.Struct):
    version: Version
    sessions: int
    states: dict[str, StateReview]
    history: list[Version]


async def review(site: Site, rewards: Rewards) -> Review:
    """Values and evidence are those of the sessions logged by now."""
    history = await read_versions(site)
    evidence = await gather_evidence(site, history[-1].policy.thresholds)
    states = _states(history[-1].policy, evidence, rewards)
    return Review(history[-1], evidence.sessions, states, history)


async def store_review(
    database: Database, version: Version, evidence: Evidence, rewards: Rewards
) -> None:
    """Weighing the sessions takes seconds, so the dashboard shows what the last refit found."""
    found = Review(version, evidence.sessions, _states(version.policy, evidence, rewards), [])
    await database.redis.set(database.keys.review, msgspec.json.encode(found))


async def stored_review(database: Database, history: list[Version]) -> Review:
    stored = await database.redis.get(database.keys.review)
    kept = stored and msgspec.json.decode(stored, type=Review)
    states = kept.states if kept else {size: StateReview("execute", {}, {}) for size in SIZES}
    for state, action in zip(states.values(), history[-1].policy.actions, strict=True):
        state.action = action
    return Review(history[-1], kept.sessions if kept else 0, states, history)


def _states(
    policy: TighteningPolicy, evidence: Evidence, rewards: Rewards
) -> dict[str, StateReview]:
    values = mdp.action_values(mdp.maximum_likelihood(evidence.counts), rewards, policy.suggests())
    rows = zip(SIZES, policy.actions, values[mdp.DECISIONS], observations(evidence), strict=True)
    return {
        size: StateReview(
            action,
            {name: float(q[it]) if tried[it] else None for name, it in _CHOICES.items()},
            {name: float(tried[it]) for name, it in _CHOICES.items()},
        )
        for size, action, q, tried in rows
    }
