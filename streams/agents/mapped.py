"""Reads the site's own topics, and forwards their events to their visitors' homes, exactly once.

The catalogue's owner does it for all of them. So the partitions are merged by event time whatever
their partitioner was, and a topic that is missing or forbidden cannot stop the consumer group.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from aiokafka.errors import OffsetOutOfRangeError, TopicAuthorizationFailedError
from msgspec.structs import replace

from trodden.models.errors import ServiceError
from trodden.models.times import NEVER
from trodden.streams.agents.backlog import BATCH
from trodden.streams.agents.claiming import move_sources_into_range
from trodden.streams.agents.fetches import TICK, FetchControl
from trodden.streams.agents.routing import route_mapped
from trodden.streams.agents.sources import Decoder, SourceBacklog, UnreadableTopicError
from trodden.streams.config.settings import Learning
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.schemas.mappings import TopicMapping
from trodden.streams.store.kafka.consumer import mirror, new_consumer
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.mappings import (
    SourcePartition,
    SourceTopics,
    denied,
    describe_sources,
    mappings_in,
    may_read,
)
from trodden.streams.store.kafka.producer import Producer, producing
from trodden.streams.store.kafka.topics import CATALOG, MAPPED, Partition, Topic, ensure_topics
from trodden.streams.store.mapped import mapped_position
from trodden.streams.store.outages import cancel, forever
from trodden.streams.store.redis.checkpoint import (
    PAUSED,
    Checkpoint,
    Lease,
    PartitionCheckpoint,
    lag,
)
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.outbox import publish, unsent

_LEAD = 4 * BATCH  # events forwarded but not learned, behind which the site's other events wait
_LINGER = 0.05  # seconds for records to collect, since a commit costs as much as hundreds of them
_INSPECTION_INTERVAL = 3  # seconds between looks for added partitions, or a topic that has gone
_HEARTBEAT = 60_000  # milliseconds by which the watermark of quiet topics may lag

_log = logging.getLogger(__name__)


@dataclass
class MappedTopics:
    """A worker's part in reading them, which is none unless it owns the catalogue."""

    database: Database
    control: FetchControl
    erasures: Erasures
    learning: Callable[[], Learning]
    # The worker's task holds it too. Its replica would drift if a commit overtook its own.
    committing: asyncio.Lock = field(default_factory=asyncio.Lock)
    mappings: dict[str, TopicMapping] | None = None

    async def read(self) -> None:
        while not self.control.owns(CATALOG):
            await asyncio.sleep(TICK)
        self.mappings = None
        following = asyncio.create_task(forever(self._follow_mappings))
        try:
            await self._read_while_owner()
        finally:
            await cancel(following)

    async def _follow_mappings(self) -> None:
        async with aclosing(mirror(self.database.site, Topic.SETTINGS)) as tables:
            async for table in tables:
                self.mappings = mappings_in(table)

    async def _read_while_owner(self) -> None:
        database, seen = self.database, None
        while self.control.owns(CATALOG):
            await asyncio.sleep(TICK)
            token = self.control.plan, self.mappings
            if self.mappings is None or (not self.mappings and token == seen):
                continue
            if not (fencing_token := await database.fencing_token()):
                continue
            if self.mappings or (await mapped_position(database)).commits:
                topic_ids = await asyncio.to_thread(ensure_topics, database.site)
                lease = Lease(database, topic_ids, fencing_token)
                await lease.take([MAPPED])
                async with producing(database.site) as producer:
                    await _Reader(self, lease, producer).run()
            seen = token


class _Reader:
    """It lasts as long as its lease, the mappings and the settings do."""

    def __init__(self, topics: MappedTopics, lease: Lease, producer: Producer) -> None:
        self._topics, self._lease, self._producer = topics, lease, producer
        self._database, self._mappings = topics.database, topics.mappings or {}
        self._learning = topics.learning()
        faults = lease.positions[MAPPED].mapped.faults
        self._denied = {name for name, fault in faults.items() if fault == denied(name)}
        self._unusable: dict[str, str] = {}  # why
        self._ends: dict[Partition, int] = {}  # of what it has forwarded
        self._inspect_at = 0.0

    async def run(self) -> None:
        await self._send()  # what the last reader has left
        if not self._mappings:
            await self._commit(self._checkpoint(), NEVER, faults={})
            return
        # Only a worker that reads such a topic pays for loading the file readers.
        from trodden.streams.agents.translating import translating

        async with translating(self._database.site, self._mappings, self._learning) as found:
            decoders, self._unusable = found
            while self._is_current():
                try:
                    await self._read(await self._sources(), decoders)
                except OffsetOutOfRangeError:  # the next look at the offsets will say why
                    await asyncio.sleep(TICK)
                except TopicAuthorizationFailedError as error:
                    self._denied.add(error.args[0])
                except UnreadableTopicError as error:
                    name, fault = error.args
                    self._unusable[name] = fault

    def _is_current(self) -> bool:
        topics = self._topics
        is_same = topics.mappings == self._mappings and topics.learning() == self._learning
        return is_same and topics.control.owns(CATALOG)

    async def _sources(self) -> SourceTopics:
        site, names = self._database.site, self._mappings.keys() - self._unusable.keys()
        offsets, faults = await asyncio.to_thread(describe_sources, site, names)
        described = self._denied & (names - faults.keys())
        self._denied = {name for name in described if not await may_read(site, name)}
        self._inspect_at = time.monotonic() + _INSPECTION_INTERVAL
        return SourceTopics(
            {it: held for it, held in offsets.items() if it.topic not in self._denied},
            faults | self._unusable | {name: denied(name) for name in self._denied},
        )

    async def _has_changed(self, sources: SourceTopics) -> bool:
        if time.monotonic() < self._inspect_at:
            return False
        await self._require_lease()
        found = await self._sources()
        return found.offsets.keys() != sources.offsets.keys() or found.faults != sources.faults

    async def _require_lease(self) -> None:
        database, lease = self._database, self._lease
        if await database.redis.hget(database.keys.owners, str(MAPPED)) != lease.owner.encode():
            raise ServiceError("The site's topics have passed to another reader.")
        if await database.fencing_token() != lease.fencing_token:
            raise ServiceError(PAUSED)

    async def _read(self, sources: SourceTopics, decoders: dict[str, Decoder]) -> None:
        """Until the partitions or the faults change."""
        starts = await self._starts(sources)
        if not starts:
            await self._commit(self._checkpoint(), NEVER, sources.faults)
            while self._is_current() and not await self._has_changed(sources):
                await asyncio.sleep(TICK)
            return
        async with new_consumer(self._database.site, reset="none") as consumer:
            backlog = SourceBacklog(consumer, starts, decoders)
            while self._is_current() and not await self._has_changed(sources):
                entries, checkpoint = await backlog.take(), self._checkpoint()
                route_mapped(
                    entries, checkpoint, self._database.site.partitions, self._topics.erasures
                )
                await self._commit(
                    checkpoint, backlog.watermark(), sources.faults, backlog.offsets()
                )
                if backlog.is_behind():
                    await self._wait_for_workers()
                elif entries:
                    await asyncio.sleep(_LINGER)

    async def _starts(self, sources: SourceTopics) -> dict[SourcePartition, int]:
        checkpoint = self._checkpoint()
        starts = move_sources_into_range(checkpoint, sources, self._mappings)
        await self._commit(checkpoint, self._lease.positions[MAPPED].ingestion_time, sources.faults)
        return starts

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint({MAPPED: PartitionCheckpoint(self._lease.positions[MAPPED])})

    async def _commit(
        self,
        checkpoint: Checkpoint,
        watermark: int,
        faults: dict[str, str],
        offsets: dict[str, int] | None = None,
    ) -> None:
        """Store it unless it has no news, and send its output."""
        owned, before = checkpoint.partitions[MAPPED], self._lease.positions[MAPPED]
        offsets = owned.position.mapped.offsets | (offsets or {})
        read = replace(owned.position.mapped, offsets=offsets, faults=faults)
        has_moved = abs(watermark - before.ingestion_time) > _HEARTBEAT
        if read == before.mapped and not (has_moved or checkpoint.counts):
            return
        for name in faults.keys() - before.mapped.faults.keys():
            _log.warning("%s. It is read as soon as it can be.", faults[name])
        owned.position = replace(before, ingestion_time=watermark, mapped=read)
        async with self._topics.committing:
            await self._lease.commit(checkpoint)
        if owned.batches:
            await self._send()

    async def _send(self) -> None:
        database, token = self._database, self._lease.fencing_token
        while await unsent(database, [MAPPED]):
            if not (ends := await publish(database, self._producer, [MAPPED], token)):
                await self._require_lease()
            self._ends |= {it: end for it, end in ends.items() if it.topic is Topic.EVENTS}

    async def _wait_for_workers(self) -> None:
        """Old history must not stand in the way of live events for long."""
        deadline = milliseconds_now() + _HEARTBEAT
        while sum((await lag(self._database, self._lease.topic_ids, self._ends)).values()) > _LEAD:
            if not self._is_current():
                return
            if milliseconds_now() > deadline:  # such as when `events` has been made anew
                raise ServiceError("The workers do not learn what the site's topics have brought.")
            await asyncio.sleep(_LINGER)
