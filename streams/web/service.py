"""The web role's hold on the servers: a replica of the model, visitors' states and a sender."""

import asyncio
import time
from collections.abc import Sequence
from itertools import chain

from models.errors import ServiceError
from models.recommend.model import Model
from streams.events import Happening
from streams.store.database import Database
from streams.store.outages import OUTAGES
from streams.store.parcels import Sender, addressed_home
from streams.store.replica import BrokenChainError, Replica, load_replica
from streams.store.topics import Topic
from streams.web.gathering import PATIENCE, Answer, Gathering, Question

_STATE_WAIT, _RECORD_WAIT = 0.25, 0.5  # seconds that a page can spare for each server
_DOUBTFUL_WAIT = 0.02  # and for one that has failed within the last second


class Service:
    def __init__(self, database: Database, sender: Sender, replica: Replica) -> None:
        self.database, self.sender, self._replica = database, sender, replica
        self._fetching = Gathering(self._fetch)
        self._sending = Gathering(self._send)
        self._failed: dict[object, float] = {}

    @property
    def model(self) -> Model:
        return self._replica.model

    async def record(self, events: Sequence[Happening]) -> None:
        """Return once Kafka has the events."""
        await self._sending.ask(events)

    async def try_to_record(self, events: Sequence[Happening]) -> bool:
        """Whether Kafka confirmed them in time. If not, they may still arrive."""
        return (await self._briefly(self._sending, events, _RECORD_WAIT))[1]

    async def try_for_states(self, visitor_ids: Sequence[str]) -> dict[str, bytes | None]:
        """Those that Redis gave in time. "" is nobody, who has none."""
        states = None
        if known := list(filter(None, visitor_ids)):
            states, _ = await self._briefly(self._fetching, known, _STATE_WAIT)
        return {"": None} | (states or {})

    async def check(self) -> None:
        """Raise unless both servers answer."""
        async with asyncio.timeout(PATIENCE):
            await self.database.redis.ping()
            if not await self.sender.reaches_kafka():
                raise ServiceError("Kafka does not answer.")

    async def follow(self) -> None:
        try:
            await self._replica.catch_up(wait_ms=1000)
        except BrokenChainError:
            self._replica = await load_replica(self.database, self.model.rules)

    async def _briefly(
        self, server: Gathering[Question, Answer], question: Question, wait: float
    ) -> tuple[Answer | None, bool]:
        doubtful = time.monotonic() < self._failed.get(server, -1) + 1
        try:
            async with asyncio.timeout(_DOUBTFUL_WAIT if doubtful else wait):
                return await server.ask(question), True
        except OUTAGES:
            if not doubtful:
                self._failed[server] = time.monotonic()
            return None, False

    async def _fetch(self, groups: list[list[str]]) -> list[dict[str, bytes | None]]:
        visitor_ids = list(chain.from_iterable(groups))
        states = await self.database.states(Topic.EVENTS, visitor_ids)
        return [dict(zip(visitor_ids, states, strict=True))] * len(groups)

    async def _send(self, groups: list[Sequence[Happening]]) -> list[None]:
        await self.sender.send(addressed_home(Topic.EVENTS, chain.from_iterable(groups)))
        return [None] * len(groups)
