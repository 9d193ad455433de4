"""A site small enough to solve exactly, where the most clickable items are dead ends."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice, pairwise, permutations
from random import Random

from benchmarks.simulation.loop import click_chances, closed_loop, publish
from trodden.models.ontology.records import Listing
from trodden.models.recommend.config import FOLLOW, LearnerConfig
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.record import SLATE_SIZE

ENTRANCE = "home"
_BAIT = ("gossip", "quiz", "meme")  # everybody clicks, and then leaves
_WAY = (ENTRANCE, "guide", "review", "product", "offer")  # each leads to the next
_OTHERS = ("about", "blog", "press", "jobs")
_CROWD = 200
_STAYING = 0.5  # the chance of going on without following the slate


class Maze:
    items = (*_WAY, *_BAIT, *_OTHERS)

    def __init__(self, seed: int = 0, *, committed: bool = True) -> None:
        """Unless visitors on the way are `committed`, the bait tempts them at every step."""
        self.random, self._committed = Random(seed), committed

    def leaving(self, here: str) -> float:
        return 1.0 if here in (*_BAIT, _WAY[-1]) else 0.05

    def appeal(self, here: str, item: str) -> float:
        committed = self._committed and here in _WAY[1:]
        if item in _BAIT:
            return 0.05 if committed else 0.7
        if (here, item) in pairwise(_WAY):
            return 0.8 if committed else 0.45
        return 0.03

    def wander(self, path: Sequence[str]) -> str | None:
        if not path:
            return ENTRANCE
        chances = self._wandering(path[-1])
        going = self.random.random() < _STAYING
        return self.random.choices(list(chances), list(chances.values()))[0] if going else None

    def buying(self, path: Sequence[str]) -> float:
        return 0.9 * (path[-1] == _WAY[-1])

    def _wandering(self, here: str) -> dict[str, float]:
        """Left to themselves, visitors have the same tastes."""
        appeals = {item: self.appeal(here, item) for item in self.items if item != here}
        return {item: appeal / sum(appeals.values()) for item, appeal in appeals.items()}

    def best_return(self, rewards: Mapping[str, float]) -> float:
        """The greatest expected reward of a visit, undiscounted, by value iteration."""
        values, change = dict.fromkeys(self.items, 0.0), 1.0
        while change > 1e-9:
            old, values = values, {it: self._best_value(it, values, rewards) for it in self.items}
            change = max(abs(values[item] - old[item]) for item in self.items)
        return values[ENTRANCE]

    def _best_value(
        self, here: str, values: Mapping[str, float], rewards: Mapping[str, float]
    ) -> float:
        wandering = {item: _STAYING * share for item, share in self._wandering(here).items()}
        alone = sum(chance * values[item] for item, chance in wandering.items())

        def value_of(slate: Sequence[str]) -> float:
            # To wander to an item of the slate counts as following it, as it does for the learner.
            unclicked = alone + rewards[FOLLOW] * sum(wandering[item] for item in slate)
            clicks = zip(click_chances(self, here, slate), slate, strict=True)
            gains = (chance * (rewards[FOLLOW] + values[it] - unclicked) for chance, it in clicks)
            return unclicked + sum(gains)

        best = max(map(value_of, permutations(wandering, SLATE_SIZE)))
        return self.buying([here]) * rewards["purchase"] + (1 - self.leaving(here)) * best


def earnings(maze: Maze, config: LearnerConfig, stretches: Sequence[int]) -> list[float]:
    """The mean reward of a visit in a closed loop, over each of these numbers of views in turn."""
    model, means = Model(config), []
    publish(model, map(Listing, maze.items))
    rounds = closed_loop(maze, model, _CROWD)
    for views in stretches:
        served = list(chain.from_iterable(islice(rounds, views // _CROWD)))
        follows, purchases = sum(it.followed for it in served), sum(it.bought for it in served)
        earned = follows * config.rewards[FOLLOW] + purchases * config.rewards["purchase"]
        means.append(earned / sum(it.left for it in served))
    return means
