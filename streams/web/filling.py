"""Fills a request's slate: the learner's own, its other candidates, then all that qualifies."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from models.arrays import Array, Record
from models.recommend.model import Model
from models.recommend.ranking import rank, within_reach
from models.recommend.reasons import reasons_for
from models.recommend.rules import Policy
from models.recommend.signal import Signal
from streams.events import Choice, Recommended
from streams.items import Item
from streams.searchable import Searchable
from streams.web.offers import Offer, RecommendRequest
from streams.web.stock import Stock

_MANY = 50_000  # items


class Decision(NamedTuple):
    choice: Choice
    visitor: Record  # with the candidates and their signals
    merits: Array
    state: bytes | None  # as it was stored


class Filling:
    def __init__(
        self, model: Model, stock: Stock, decision: Decision, *, by_baseline: bool
    ) -> None:
        self._model, self._stock, self._decision = model, stock, decision
        self._by_baseline = by_baseline

    async def offers(self, request: RecommendRequest, current: str) -> list[Offer]:
        stock, state = self._stock, self._decision.state
        filters = request.filters | ({"categories": request.category} if request.category else {})
        index = await stock.index(filters) if filters else stock.latest_index()
        rows = index.finder.find(filters) if filters else None

        ranked = self._by_counts() if self._by_baseline else self._by_merit()
        ranked = _among(ranked, index, rows)
        if self._by_baseline or self._model.rules.policy is Policy.DEFAULT:  # no restriction 2
            rest = self._the_rest(index, rows, None if self._by_baseline else state)
            ranked = chain(ranked, rest)
        bought = self._model.ids_of(self._decision.visitor["bought"])
        passed = {"", current, *bought, *map(stock.product_of, request.exclude)}
        offers = list(islice(self._on_offer(ranked, passed), request.limit))
        if request.explain:
            self._explain(offers)
        return offers

    def _by_merit(self) -> Iterator[Recommended]:
        yield from self._decision.choice.items
        yield from self._candidates(np.argsort(-self._decision.merits, kind="stable"))

    def _by_counts(self) -> Iterator[Recommended]:
        """The baseline: what has most often been viewed next, and then what is popular."""
        counts = self._decision.visitor["signals"][[Signal.VIEWS_LONG, Signal.NEXT_COUNT]]
        return self._candidates(np.lexsort(counts)[::-1])

    def _candidates(self, order: Array) -> Iterator[Recommended]:
        item_ids = self._model.ids_of(self._decision.visitor["candidates"][order])
        return (Recommended(item_id, 0) for item_id in item_ids)

    def _the_rest(
        self, index: Searchable, rows: Array | None, state: bytes | None
    ) -> Iterator[Recommended]:
        model, listed = self._model, not self._stock.is_empty()
        keys = index.keys if listed else model.arrays()["items"]["key"]
        size = len(keys if rows is None else rows)
        if size > _MANY:  # weighing them all would hold up other requests, so that comes last
            near = within_reach(model, state)
            item_ids = model.ids_of(near[rank(model, state, near, len(near))])
            yield from _among((Recommended(it, 0) for it in item_ids), index, rows)
        for stride in dict.fromkeys([1 + size // _MANY, 1]):
            part = np.arange(0, size, stride) if rows is None else rows[::stride]
            wanted, done = 128, 0
            while done < len(part):
                best = part[rank(model, state, keys[part], wanted)[done:]]
                item_ids = (
                    [index.item_ids[it] for it in best] if listed else model.ids_of(keys[best])
                )
                yield from (Recommended(it, 0) for it in item_ids)
                done, wanted = done + len(best), 8 * wanted

    def _on_offer(self, ranked: Iterator[Recommended], passed: set[str]) -> Iterator[Offer]:
        for it in ranked:
            if it.item_id not in passed:
                passed.add(it.item_id)
                stock = self._stock
                if item := Item(it.item_id) if stock.is_empty() else stock.on_offer(it.item_id):
                    yield Offer(it.item_id, it.score, item.title, item.url, item.image, item.price)

    def _explain(self, offers: list[Offer]) -> None:
        for offer in offers:
            offer.why = why(self._model, self._decision.visitor, offer.item_id)


def why(model: Model, visitor: Record, item_id: str) -> list[str]:
    candidates = dict(zip(model.ids_of(visitor["candidates"]), visitor["signals"].T, strict=True))
    return (item_id in candidates and reasons_for(candidates[item_id])) or ["fills the slate"]


def _among(
    ranked: Iterator[Recommended], index: Searchable, rows: Array | None
) -> Iterator[Recommended]:
    """`rows` are in rising order, and None stands for all."""
    if rows is None:
        return ranked

    def qualifies(it: Recommended) -> bool:
        found = index.rows_of([it.item_id]).astype(rows.dtype)  # or `rows` would be converted
        return bool((rows.searchsorted(found) < rows.searchsorted(found, "right")).any())

    return filter(qualifies, ranked)
