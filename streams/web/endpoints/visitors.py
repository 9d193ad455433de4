"""Exports and erases what is stored about a visitor, and about the ids merged into them."""

import asyncio
from datetime import datetime
from typing import Any
from uuid import uuid4

import msgspec
from litestar.exceptions import NotFoundException

from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import remembered
from trodden.models.recommend.visitor.storage import VisitorBatch
from trodden.models.tightening.search import Search
from trodden.streams.schemas.events import Erase, milliseconds_now, moment
from trodden.streams.store.kafka.erasures import erasure_records
from trodden.streams.store.kafka.topics import SOURCES
from trodden.streams.web.round_trips import SERVER_TIMEOUT
from trodden.streams.web.service import Service


class Stored(msgspec.Struct):
    visitor_id: str
    source: str
    last_event: datetime
    views: int
    history: list[str]  # the latest first
    bought: list[str]
    interests: dict[str, float]  # x(s), by a concept's name or else its key
    slate: list[str]  # the pending one
    open_search: dict[str, Any] | None


class Export(msgspec.Struct):
    visitor_id: str
    merged_ids: list[str]
    states: list[Stored]


class Erased(msgspec.Struct):
    erased: list[str]


async def export_visitor(service: Service, visitor_id: str) -> Export:
    async with asyncio.timeout(SERVER_TIMEOUT):
        ids = [visitor_id, *await service.database.merged_into(visitor_id)]
        states = [
            _exported(service.model, who, source, state)
            for topic, source in SOURCES.items()
            for who, state in zip(ids, await service.database.states(topic, ids), strict=True)
            if state
        ]
    if not states:
        raise NotFoundException("Nothing is stored about this visitor.")
    return Export(visitor_id, ids[1:], states)


def _exported(model: Model, visitor_id: str, source: str, state: bytes) -> Stored:
    batch = VisitorBatch({visitor_id: state})
    [visitor], search = batch.records, batch.searches.get(0)
    open_search = search and msgspec.structs.asdict(msgspec.msgpack.decode(search, type=Search))
    x = zip(visitor["concepts"].tolist(), visitor["interest"].tolist(), strict=True)
    return Stored(
        visitor_id,
        source,
        moment(int(visitor["time"])),
        int(visitor["views"]),
        remembered(model, visitor, bought=False),
        remembered(model, visitor, bought=True),
        {model.concept_names.get(key, str(key)): it / int(visitor["views"]) for key, it in x if it},
        list(filter(None, model.ids_of(visitor["slate"]["items"]))),
        open_search or None,
    )


async def erase_visitor(service: Service, visitor_id: str) -> Erased:
    """The erasure is on record before anything is deleted, so a failure can only be repeated."""
    database, now = service.database, milliseconds_now()
    async with asyncio.timeout(SERVER_TIMEOUT):
        ids = [visitor_id, *await database.merged_into(visitor_id)]
        await service.producer.send(erasure_records(ids, now))
        # A worker may be about to store the visitor again, so their owner erases them too.
        await service.recorder.record(
            [Erase(id=uuid4().hex, visitor_id=it, timestamp=moment(now)) for it in ids]
        )
        keys = [database.keys.visitor_prefix(topic) + who for topic in SOURCES for who in ids]
        await database.redis.delete(*keys, *map(database.keys.merged, ids))
    return Erased(ids)
