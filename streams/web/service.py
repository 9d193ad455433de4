"""What the endpoints share: a replica of the model, the visitors' states and a recorder."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from trodden.models.errors import ServiceError
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.storage import with_imported
from trodden.streams.config.holdout import Holdout
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.producer import Producer, producing
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.dedicated import dedicated_to
from trodden.streams.store.replica import BrokenChainError, Replica, load_replica
from trodden.streams.web.recorder import Recorder
from trodden.streams.web.round_trips import SERVER_TIMEOUT, CircuitBreaker

NO_HISTORY = "Redis did not answer in time, so the visitor's stored history was not used."

_REDIS_WAIT = 0.25  # seconds that a page can spare


class Service:
    def __init__(
        self, database: Database, dedicated: Database, producer: Producer, replica: Replica
    ) -> None:
        """`dedicated` is a connection to Redis that carries only what pages wait for."""
        self.database, self.producer, self._replica = database, producer, replica
        self._dedicated, self._breaker = dedicated, CircuitBreaker(_REDIS_WAIT)
        self.recorder = Recorder(database, dedicated, producer, self._breaker)
        self.holdout = Holdout()

    def reconfigure(self, config: LearnerConfig, holdout: Holdout) -> None:
        self._replica.reconfigure(config)
        self.holdout = holdout

    @property
    def model(self) -> Model:
        return self._replica.model

    async def try_for_states(self, visitor_ids: Sequence[str]) -> dict[str, bytes | None]:
        """Those that Redis gave in time, with any imported history. "" is nobody, who has none."""
        both = None
        if known := list(filter(None, visitor_ids)):
            both, _ = await self._breaker.call(self._dedicated.live_and_replayed(known))
        states = with_imported(self.model.tables, *both) if both else []
        return {"": None} | dict(zip(known, states, strict=False))

    async def check(self) -> None:
        """Raise unless Redis takes writes and Kafka answers."""
        async with asyncio.timeout(SERVER_TIMEOUT):
            await self.database.check_writable()
            if not await self.producer.reaches_kafka():
                raise ServiceError("Kafka does not answer.")

    async def follow(self) -> None:
        try:
            await self._replica.catch_up(wait_ms=1000)
        except BrokenChainError:
            replica = await load_replica(self.database, self.model.config, only_serving=True)
            replica.reconfigure(self.model.config)  # which may have changed meanwhile
            self._replica = replica


@asynccontextmanager
async def serving(
    site: Site,
    config: LearnerConfig,
    load: Callable[[Database, LearnerConfig], Awaitable[Replica]] = load_replica,
) -> AsyncIterator[Service]:
    async with (
        connected(site) as database,
        dedicated_to(database) as dedicated,
        producing(site) as producer,
    ):
        service = Service(database, dedicated, producer, await load(database, config))
        try:
            yield service
        finally:
            with suppress(*OUTAGES):  # then a worker sends them
                await service.recorder.flush()
