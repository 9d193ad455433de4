"""Gathers what `trodden tightening show` reports."""

import msgspec

from models.tightening import mdp
from models.tightening.mdp import SIZES, Action, Rewards
from models.tightening.policy import observations
from models.tightening.search import Decision
from streams.settings import Site
from streams.store.policies import Version, read_versions
from streams.store.searches import gather_evidence

_CHOICES = {"execute": Action.EXECUTE, "suggest": Action.SUGGEST}


class State(msgspec.Struct):
    action: Decision
    values: dict[str, float | None]  # Q of each action, if it has been tried
    evidence: dict[str, float]  # how often, with older times faded


class Review(msgspec.Struct):
    version: Version
    sessions: int
    states: dict[str, State]
    history: list[Version]


async def review(site: Site, rewards: Rewards) -> Review:
    """Values and evidence are those of the sessions logged by now."""
    history = await read_versions(site)
    policy = history[-1].policy
    evidence = await gather_evidence(site, policy.thresholds)
    values = mdp.action_values(mdp.likeliest(evidence.counts), rewards, policy.suggests())
    rows = zip(SIZES, policy.actions, values[mdp.DECISIONS], observations(evidence), strict=True)
    states = {
        size: State(
            action,
            {name: float(q[it]) if tried[it] else None for name, it in _CHOICES.items()},
            {name: float(tried[it]) for name, it in _CHOICES.items()},
        )
        for size, action, q, tried in rows
    }
    return Review(history[-1], evidence.sessions, states, history)
