"""Ranks from a replica of the model, and hands events to Kafka."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Annotated
from uuid import uuid4

from msgspec import UNSET, Meta, Struct

from models.arrays import Array
from models.errors import ServiceError
from models.recommend.preview import preview
from models.recommend.ranking import rank
from models.recommend.visitor import HISTORY
from streams.choices import choices_of
from streams.events import Choice, Happening, Id, LoggedView, OptionalId, Recommended, moment
from streams.store.database import Database
from streams.store.parcels import Sender, addressed_home
from streams.store.replica import BrokenChainError, Replica, load_replica
from streams.store.topics import Topic
from streams.web.gathering import PATIENCE, Gathering


class RecommendRequest(Struct):
    visitor_id: Id
    item_id: Id
    id: OptionalId = UNSET  # calls with the same one are one view
    session_id: OptionalId = UNSET
    slate_id: OptionalId = UNSET
    recent: Annotated[list[Id], Meta(max_length=HISTORY)] = []  # viewed before, oldest first


class Recommendation(Struct):
    slate_id: str
    items: list[Recommended]


class Service:
    def __init__(self, database: Database, sender: Sender, replica: Replica) -> None:
        self._database, self._sender, self._replica = database, sender, replica
        self._deciding = Gathering(self._decide)
        self._fetching = Gathering(partial(database.states, Topic.EVENTS))
        self._sending = Gathering(self._send)

    async def recommend(self, request: RecommendRequest) -> Recommendation:
        view = LoggedView(
            id=request.id or uuid4().hex,
            visitor_id=request.visitor_id,
            item_id=request.item_id,
            timestamp=moment(int(time.time() * 1000)),
            session_id=request.session_id,
            slate_id=request.slate_id,
        )
        view.served = await self._deciding.ask((view, request.recent))
        await self.record([view])
        return Recommendation(view.id, view.served.items)

    async def rank(self, visitor_id: str, keys: Array, wanted: int) -> Array:
        """The places of the visitor's best among these item keys."""
        state = await self._fetching.ask(visitor_id)
        return rank(self._replica.model, state, keys, wanted)

    async def record(self, events: Sequence[Happening]) -> None:
        """Return once Kafka has the events."""
        await self._sending.ask(events)

    async def check(self) -> None:
        """Raise unless both servers answer."""
        async with asyncio.timeout(PATIENCE):
            await self._database.redis.ping()
            if not await self._sender.reaches_kafka():
                raise ServiceError("Kafka does not answer.")

    async def follow(self) -> None:
        try:
            await self._replica.catch_up(wait_ms=1000)
        except BrokenChainError:
            self._replica = await load_replica(self._database, self._replica.model.rules)

    async def _decide(self, questions: list[tuple[LoggedView, list[str]]]) -> list[Choice]:
        views = [view.heard() for view, _ in questions]
        states = await self._database.states(Topic.EVENTS, [view.visitor_id for view in views])
        model = self._replica.model
        return choices_of(model, preview(model, states, views, [it for _, it in questions]))

    async def _send(self, groups: list[Sequence[Happening]]) -> list[None]:
        await self._sender.send(addressed_home(Topic.EVENTS, chain.from_iterable(groups)))
        return [None] * len(groups)
