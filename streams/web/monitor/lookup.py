"""Looks up a visitor or an item: its concepts, its slate, and why each item is in that."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np
from litestar.exceptions import NotFoundException

from trodden.models.arrays import Array
from trodden.models.placements.slate import BACKFILLED
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import remembered
from trodden.models.recommend.serving.reasons import reasons_for
from trodden.models.recommend.visitor.impressions import saw_a_slate
from trodden.models.recommend.visitor.record import HISTORY
from trodden.models.recommend.visitor.storage import unpack
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.store.kafka.topics import SOURCES, Topic, partitions_of
from trodden.streams.store.redis.database import Database
from trodden.streams.web.endpoints.recommend import RecommendEndpoint
from trodden.streams.web.service import Service

_SHADOW = "The site is in shadow mode, so visitors get no slate. This is the one that is scored."
_BASELINE = "the baseline's choice: most often viewed next, or else popular"
_HELD_OUT = {
    "item-to-item": "This visitor is in the holdout, and gets the item-to-item baseline's slates.",
    "same": "This visitor is in the holdout, which is served like the rest in an A/A run.",
}


class Named(msgspec.Struct):
    item_id: str
    title: str
    why: list[str] = []


class Found(msgspec.Struct):
    kind: Literal["item", "visitor", "replayed visitor"]
    title: str
    concepts: list[tuple[str, float]]  # u(c) or x(s), the strongest first
    history: list[Named]  # the latest first
    slate: list[Named]
    note: str = ""  # if the learner's slates are not what is shown


async def look_up(
    service: Service, catalogue: CatalogueView, recommend: RecommendEndpoint, name: str
) -> list[Found]:
    """An id may be an item's and a visitor's at once."""
    model, holdout, found = service.model, service.holdout, []
    shadow = _SHADOW * model.config.shadow
    slates = _Slates(model, catalogue, recommend)
    [key] = keys_of([item_id := catalogue.product_of(name)]).tolist()
    if key in model.item_ids:
        [item] = model.tables.items[model.tables.items["key"] == key]
        concepts = _concepts(
            model, model.tables.concepts["key"][item["concepts"]], item["influence"]
        )
        slate = await slates.answer(item_id)
        found.append(Found("item", title_of(catalogue, item_id), concepts, [], slate, shadow))
    for topic in SOURCES:
        if state := (await service.database.states(topic, [name]))[0]:
            visitor, by_baseline = _visitor(model, catalogue, name, state), False
            if topic is Topic.REPLAY:
                visitor.kind = "replayed visitor"
            elif holdout.holds_out(name):
                visitor.note, by_baseline = _HELD_OUT[holdout.baseline], holdout.baseline != "same"
            else:
                visitor.note = shadow
            visitor.slate = await slates.of_visitor(state, by_baseline=by_baseline)
            found.append(visitor)
    if not found:
        raise NotFoundException("No item or visitor has this id.")
    return found


async def latest_visitor(database: Database) -> list[str]:
    """One of the latest visitors who has viewed something, if there is any."""
    keys = map(database.keys.active, partitions_of(database.site, Topic.EVENTS))
    ids = [it.decode() for key in keys for it in await database.redis.zrange(key, -4, -1)]
    visitors = unpack(await database.states(Topic.EVENTS, ids) if ids else [])
    return [ids[at] for at in np.argsort(visitors["ingestion_time"]) if visitors["views"][at]][-1:]


def title_of(catalogue: CatalogueView, item_id: str) -> str:
    return item.title if (item := catalogue.item(item_id)) and item.title else item_id


def _visitor(model: Model, catalogue: CatalogueView, name: str, state: bytes) -> Found:
    [visitor] = unpack([state])
    x = _concepts(model, visitor["concepts"], visitor["interest"] / max(visitor["views"], 1))
    latest = remembered(model, visitor, bought=False)[:HISTORY]
    viewed = [Named(it, title_of(catalogue, it)) for it in latest]
    return Found("visitor", name, x, viewed, [])


def _concepts(model: Model, keys: Array, weights: Array) -> list[tuple[str, float]]:
    order = [at for at in np.argsort(-weights, kind="stable") if weights[at] > 0]
    return [(model.concept_names.get(int(keys[at]), "?"), float(weights[at])) for at in order]


class _Slates(NamedTuple):
    model: Model
    catalogue: CatalogueView
    recommend: RecommendEndpoint

    async def of_visitor(self, state: bytes, *, by_baseline: bool) -> list[Named]:
        """The one that is pending in their session, or else the API's answer to them."""
        model, [visitor] = self.model, unpack([state])
        if not visitor["depth"]:
            return await self.answer("", state, by_baseline=by_baseline)
        if by_baseline and not saw_a_slate(visitor):  # the pending one is then the learner's
            [current] = model.ids_of(visitor["history"][:1])
            return await self.answer(current, state, by_baseline=True)
        return [
            self._named(it, [_BASELINE] if by_baseline else reasons_for(model, visitor, it))
            for it in filter(None, model.ids_of(visitor["slate"]["items"]))
        ]

    async def answer(
        self, item_id: str, state: bytes | None = None, *, by_baseline: bool = False
    ) -> list[Named]:
        """The default placement's slate on this item's page, or on the home page."""
        slate = await self.recommend.explained(item_id, state, by_baseline)
        return [
            self._named(it, [_BASELINE] if slate.by_baseline and why != ["pinned"] else why)
            for it, why in zip(slate.item_ids, slate.reasons or (), strict=True)
        ]

    def _named(self, item_id: str, why: list[str]) -> Named:
        return Named(item_id, title_of(self.catalogue, item_id), why or [BACKFILLED])
