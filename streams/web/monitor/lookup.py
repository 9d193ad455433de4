"""Looks up a visitor or an item: its concepts, its slate, and why each item is in that."""

from typing import Literal

import msgspec
import numpy as np
from litestar.exceptions import NotFoundException

from models.arrays import Array, Record
from models.recommend.event import Event
from models.recommend.keys import keys_of
from models.recommend.model import Model
from models.recommend.preview import preview
from models.recommend.visitor import unpack
from streams.events import milliseconds_now
from streams.store.database import Database
from streams.store.topics import SOURCES, Topic, lanes_of
from streams.web.filling import why
from streams.web.service import Service
from streams.web.stock import Stock

_VIEW_ID = "look-up"  # one whose slate does not explore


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


async def look_up(service: Service, stock: Stock, name: str) -> list[Found]:
    """An id may be an item's and a visitor's at once."""
    model, found = service.model, []
    [key] = keys_of([item_id := stock.product_of(name)]).tolist()
    if key in model.item_ids:
        [item] = model.tables.items[model.tables.items["key"] == key]
        concepts = _named(model, model.tables.concepts["key"][item["concepts"]], item["influence"])
        slate = _slate(model, stock, _as_if(model, None, item_id))
        found.append(Found("item", title_of(stock, item_id), concepts, [], slate))
    for topic in SOURCES:
        if state := (await service.database.states(topic, [name]))[0]:
            [visitor] = unpack([state])
            x = _named(model, visitor["concepts"], visitor["interest"] / max(visitor["views"], 1))
            viewed = [
                Named(it, title_of(stock, it)) for it in model.ids_of(visitor["history"]) if it
            ]
            slate = _slate(model, stock, visitor if visitor["depth"] else _as_if(model, state, ""))
            live = topic is Topic.EVENTS
            found.append(Found("visitor" if live else "replayed visitor", name, x, viewed, slate))
    if not found:
        raise NotFoundException("No item or visitor has this id.")
    return found


async def latest_visitor(database: Database) -> list[str]:
    """One of those last heard from who has viewed something, if there is any."""
    lanes = map(database.active, lanes_of(Topic.EVENTS))
    ids = [it.decode() for lane in lanes for it in await database.redis.zrange(lane, -4, -1)]
    visitors = unpack(await database.states(Topic.EVENTS, ids) if ids else [])
    return [ids[at] for at in np.argsort(visitors["clock"]) if visitors["views"][at]][-1:]


def title_of(stock: Stock, item_id: str) -> str:
    return item.title if (item := stock.item(item_id)) and item.title else item_id


def _as_if(model: Model, state: bytes | None, item_id: str) -> Record:
    """The visitor after a view of this item, or of the home page."""
    now = milliseconds_now()
    return preview(model, [state], [Event(_VIEW_ID, "", item_id, now, now)], [[]]).visitors[0]


def _named(model: Model, keys: Array, weights: Array) -> list[tuple[str, float]]:
    order = [at for at in np.argsort(-weights, kind="stable") if weights[at] > 0]
    return [(model.concept_names.get(int(keys[at]), "?"), float(weights[at])) for at in order]


def _slate(model: Model, stock: Stock, visitor: Record) -> list[Named]:
    item_ids = filter(None, model.ids_of(visitor["slate"]["items"]))
    return [Named(it, title_of(stock, it), why(model, visitor, it)) for it in item_ids]
