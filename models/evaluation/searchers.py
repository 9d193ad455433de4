"""The simulated searcher of Ricci and Mahmood (section 4.1), who looks for one item."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import NamedTuple, TypeAlias

import numpy as np

from trodden.models.arrays import Array
from trodden.models.tightening.finder import Finder
from trodden.models.tightening.policy import TighteningPolicy
from trodden.models.tightening.search import Move, Search, Trail

_SEEN = 3  # results that a searcher looks at
_FEW = 40  # results, below which a searcher who accepts no suggestion asks to see them

_Query: TypeAlias = frozenset[tuple[str, str]]


class _Page(NamedTuple):
    size: int
    expected: float
    suggested: tuple[str, ...]
    top: Array


class Searchers:
    """They share one order of preference among features, and see results in one random order."""

    def __init__(self, finder: Finder, items: int, seed: int = 0, leave: float = 0) -> None:
        self._finder, self._items, self._leave = finder, items, leave
        self.impatience = 0.0  # the chance of leaving at the sight of suggestions
        self._preference = Random(seed).sample(finder.features, len(finder.features))
        self._ranks = np.random.default_rng(seed).permutation(items)
        self._rates = TighteningPolicy().rates(finder.features)
        self._page = lru_cache(maxsize=1 << 16)(self._look_up)

    def trail(self, number: int, policy: TighteningPolicy) -> Trail:
        search = Search(Trail(number))
        for move in self.moves(number, policy):
            search.make(move, time=number)
        return search.trail

    def moves(self, number: int, policy: TighteningPolicy) -> Iterator[Move]:
        """A trial's number settles its target and its luck, whatever the policy."""
        random = Random(number)
        target = random.randrange(self._items)
        values = self._finder.values_of(target)
        wishes = {name: random.choice(values[name]) for name in self._preference if name in values}
        for step, move in enumerate(self._searching(target, wishes, policy)):
            if step and random.random() < self._leave:
                yield Move("leave")
                return
            yield move
            if self.impatience and move.action == "suggest" and random.random() < self.impatience:
                yield Move("leave")
                return

    def _searching(
        self, target: int, wishes: dict[str, str], policy: TighteningPolicy
    ) -> Iterator[Move]:
        query: _Query = frozenset()

        def constrain(feature: str | None) -> _Page:
            nonlocal query
            if feature is not None:
                query |= {(feature, wishes.pop(feature))}
            return self._page(query)

        while True:
            page = constrain(next(iter(wishes), None))
            action = policy.decide(page.size, page.expected)
            yield Move("query", page.size, page.expected, action, page.suggested)
            if action == "suggest":
                if feature := next((it for it in wishes if it in page.suggested), None):
                    page = constrain(feature)
                    yield Move("accept", page.size, page.expected, feature=feature)
                elif page.size < _FEW or not wishes:
                    yield Move("reject")
                else:
                    yield Move("modify")
                    continue
            if target in page.top or not wishes:  # with nothing left to ask for, they read on
                yield Move("add_to_cart")
                return
            yield Move("modify")

    def _look_up(self, query: _Query) -> _Page:
        findings = self._finder.examine(dict(query))
        suggested = tuple(it.feature for it in self._finder.suggest(findings, self._rates))
        top = findings.rows[np.argsort(self._ranks[findings.rows])[:_SEEN]]
        return _Page(len(findings.rows), findings.expected(), suggested, top)
