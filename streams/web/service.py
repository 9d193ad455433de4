"""The web role's hold on the servers: a replica of the model, visitors' states and a recorder."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from trodden.models.errors import ServiceError
from trodden.models.recommend.model import Model
from trodden.models.recommend.rules import Rules
from trodden.streams.settings import Site
from trodden.streams.store.database import Database, connected
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.parcels import Sender, sending
from trodden.streams.store.replica import BrokenChainError, Replica, load_replica
from trodden.streams.store.topics import Topic
from trodden.streams.web.patience import PATIENCE, Patience
from trodden.streams.web.recorder import Recorder

_REDIS_WAIT = 0.25  # seconds that a page can spare


class Service:
    def __init__(
        self, database: Database, line: Database, sender: Sender, replica: Replica
    ) -> None:
        """`line` is a connection of its own, for what each page waits for."""
        self.database, self.sender, self._replica = database, sender, replica
        self._line, self._patience = line, Patience(_REDIS_WAIT)
        self.recorder = Recorder(database, line, sender, self._patience)

    @property
    def model(self) -> Model:
        return self._replica.model

    async def try_for_states(self, visitor_ids: Sequence[str]) -> dict[str, bytes | None]:
        """Those that Redis gave in time. "" is nobody, who has none."""
        states = None
        if known := list(filter(None, visitor_ids)):
            states, _ = await self._patience.briefly(self._line.states(Topic.EVENTS, known))
        return {"": None} | dict(zip(known, states or (), strict=False))

    async def check(self) -> None:
        """Raise unless Redis takes writes and Kafka answers."""
        async with asyncio.timeout(PATIENCE):
            await self.database.check_writable()
            if not await self.sender.reaches_kafka():
                raise ServiceError("Kafka does not answer.")

    async def follow(self) -> None:
        try:
            await self._replica.catch_up(wait_ms=1000)
        except BrokenChainError:
            self._replica = await load_replica(self.database, self.model.rules)


@asynccontextmanager
async def serving(site: Site, rules: Rules) -> AsyncIterator[Service]:
    async with (
        connected(site) as database,
        connected(site, line=True) as line,
        sending(site) as sender,
    ):
        service = Service(database, line, sender, await load_replica(database, rules))
        try:
            yield service
        finally:
            with suppress(*OUTAGES):  # then a worker sends them
                await service.recorder.flush()
