"""Fills a request's slate: the learner's own, its other candidates, then all that qualifies."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.ontology.records import CATEGORIES
from trodden.models.recommend.config import Policy
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import Preview, baseline_items, reasons_for
from trodden.models.recommend.serving.results import rank, retrieved
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import Choice, Recommended
from trodden.streams.web.offers import Offer, RecommendRequest

_MANY = 50_000  # items


class Scope(NamedTuple):
    """The items that pass a request's filters."""

    searched: SearchIndex
    rows: Array | None  # in rising order, or None for all
    warnings: Sequence[str] = ()

    def among(self, ranked: Iterable[Recommended]) -> Iterable[Recommended]:
        if (rows := self.rows) is None:
            return ranked

        def qualifies(it: Recommended) -> bool:
            found = self.searched.rows_of([it.item_id]).astype(rows.dtype)  # or `rows` is copied
            return bool((rows.searchsorted(found) < rows.searchsorted(found, "right")).any())

        return filter(qualifies, ranked)


async def scope_of(catalogue: CatalogueView, request: RecommendRequest) -> Scope:
    if not (request.filters or request.category):
        return Scope(catalogue.latest_index(), None)
    category = {CATEGORIES: request.category} if request.category else {}
    index = await catalogue.index([*request.filters, *category])
    finder = index.finder
    rows = finder.find(request.filters, finder.find(category) if category else None)
    return Scope(index, rows, finder.warnings(category) + finder.warnings(request.filters))


class Decision(NamedTuple):
    choice: Choice
    bought: list[int]  # item keys
    state: bytes | None  # as it was stored
    found: Preview
    row: int  # of that
    by_baseline: bool

    @property
    def visitor(self) -> Record:
        """With the candidates and their signals."""
        return self.found.visitors[self.row]


class Filling:
    def __init__(
        self, model: Model, catalogue: CatalogueView, scope: Scope, decision: Decision
    ) -> None:
        self._model, self._catalogue, self._scope, self._decision = (
            model,
            catalogue,
            scope,
            decision,
        )
        # Once compaction has dropped the records of deleted items, only the model knows of them.
        self._has_catalogue = catalogue.has_had_items() or model.has_had_catalogue()

    def offers(self, request: RecommendRequest, current: str) -> list[Offer]:
        catalogue, offers = self._catalogue, list[Offer]()
        bought = map(self._model.item_ids.get, self._decision.bought)
        passed = {"", current, *bought, *map(catalogue.product_of, request.exclude)}
        for source in self._sources():
            for it in source():
                if it.item_id not in passed and (offer := self._offer(it)):
                    offers.append(offer)
                    if request.explain:
                        offer.why = why(self._model, self._decision.visitor, it.item_id)
                    if len(offers) == request.limit:
                        return offers
                passed.add(it.item_id)
        return offers

    def _sources(self) -> list[Callable[[], Iterable[Recommended]]]:
        the_rest = self._the_rest if self._has_catalogue else self._the_rest_undeleted
        if self._decision.by_baseline:
            return [self._baseline, the_rest]
        if self._model.config.policy is Policy.DEFAULT:
            return [self._chosen, self._other_candidates, the_rest]
        return [self._chosen, self._other_candidates]  # the paper's restriction 2

    def _offer(self, it: Recommended) -> Offer | None:
        if not self._has_catalogue:
            return None if self._catalogue.is_withdrawn(it.item_id) else Offer(it.item_id, it.score)
        if (item := self._catalogue.on_offer(it.item_id)) is None:
            return None
        return Offer(it.item_id, it.score, item.title, item.url, item.image, item.price)

    def _chosen(self) -> Iterable[Recommended]:
        return self._scope.among(self._decision.choice.items)

    def _other_candidates(self) -> Iterable[Recommended]:
        return self._unscored(
            self._model.ids_of(self._decision.found.candidates(self._decision.row))
        )

    def _baseline(self) -> Iterable[Recommended]:
        return self._unscored(baseline_items(self._model, self._decision.visitor))

    def _unscored(self, item_ids: Iterable[str]) -> Iterable[Recommended]:
        return self._scope.among(Recommended(item_id, 0) for item_id in item_ids)

    def _the_rest(self) -> Iterator[Recommended]:
        model, (index, rows, _), listed = self._model, self._scope, self._has_catalogue
        state = None if self._decision.by_baseline else self._decision.state
        keys = index.keys if listed else model.arrays()["items"]["key"]
        size = len(keys if rows is None else rows)
        if size > _MANY:  # weighing them all would hold up other requests, so that comes last
            near = retrieved(model, state)
            item_ids = model.ids_of(near[rank(model, state, near, len(near))])
            yield from self._unscored(item_ids)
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

    def _the_rest_undeleted(self) -> Iterator[Recommended]:
        deleted = self._model.unavailable()
        return (it for it in self._the_rest() if it.item_id not in deleted)


def why(model: Model, visitor: Record, item_id: str) -> list[str]:
    return reasons_for(model, visitor, item_id) or ["fills the slate"]
