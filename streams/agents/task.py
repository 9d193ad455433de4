"""A worker's turn at some lanes: from claiming them until anything about that changes."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Self

from msgspec.structs import replace

from trodden.models.errors import ServiceError
from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT
from trodden.streams.agents.backlog import Backlog
from trodden.streams.agents.batch import Batch
from trodden.streams.agents.fetches import Part
from trodden.streams.agents.forwarding import ForwardingWatermark
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import Entry
from trodden.streams.config.settings import Learning
from trodden.streams.jobs.snapshot import BACKLOG_CAP, CAP_ITEMS, take_snapshot
from trodden.streams.schemas.events import feedback_types_in, milliseconds_now
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.topics import (
    INPUTS,
    Partition,
    PartitionOffsets,
    Topic,
    ensure_topics,
    fetch_offsets,
)
from trodden.streams.store.redis.checkpoint import (
    Checkpoint,
    Lease,
    PartitionCheckpoint,
    read_positions,
)
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.outbox import unsent
from trodden.streams.store.replica import Replica, load_replica

_TIMEOUTS = 1000  # sessions of one lane that one batch may close
_UNSENT_CAP = 256  # commits in an outbox, after which learning waits for Kafka
_REBASE_INTERVAL = 300  # seconds
_SWEEP_INTERVAL = 0.5  # seconds between looks at a topic that brings nothing

_log = logging.getLogger(__name__)


class Task:
    def __init__(
        self,
        database: Database,
        replica: Replica,
        lease: Lease,
        seen: PartitionOffsets,
        learning: Learning,
        erasures: Erasures,
    ) -> None:
        self._database, self._replica, self._lease, self.fetch_offsets = (
            database,
            replica,
            lease,
            seen,
        )
        self._learning, self._erasures = learning, erasures
        self._sweep_at = time.monotonic()
        self._frontier, self._outdated = ForwardingWatermark(lease.positions), False
        self.backlog = Backlog(self.offsets(), feedback_types_in(learning.config.rewards))

    @classmethod
    async def begin(
        cls,
        database: Database,
        fencing_token: str,
        partitions: Collection[Partition],
        learning: Learning,
        erasures: Erasures,
        replica: Replica | None = None,
    ) -> Self:
        lease = Lease(
            database, await asyncio.to_thread(ensure_topics, database.site), fencing_token
        )
        await lease.take(partitions)
        # Only now can no other worker move the positions past what the survey finds.
        seen = await asyncio.to_thread(fetch_offsets, database.site)
        if seen.topic_ids != lease.topic_ids or not seen.ends.keys() >= set(partitions):
            raise ServiceError("The topics have just changed.")
        await cls._move_into_range(lease, seen)
        replica = replica or await load_replica(database, learning.config)
        return cls(database, replica, lease, seen, learning, erasures)

    @classmethod
    async def _move_into_range(cls, lease: Lease, seen: PartitionOffsets) -> None:
        """Say what Kafka no longer has, and go on from what it does have."""
        change, remade, expired = Checkpoint({}), lease.remade(), Counter[Topic]()
        for topic in remade:
            _log.warning("The %s topic is a new one. What was left in the old one is lost.", topic)
        for partition, position in lease.positions.items():
            offset = min(max(position.offset, seen.starts[partition]), seen.ends[partition])
            if offset < position.offset:
                _log.warning("Kafka has lost the end of %s, from offset %d on.", partition, offset)
            elif partition.topic is not Topic.CATALOG:  # compaction loses nothing
                expired[partition.topic] += offset - position.offset
            if offset != position.offset or partition.topic in remade:
                change.partitions[partition] = PartitionCheckpoint(replace(position, offset=offset))
        for topic, records in (+expired).items():
            _log.warning(
                "Retention deleted %d records of %s before they were learned.", records, topic
            )
        if change.partitions:
            change.counts["expired"] = expired.total()
            await lease.commit(change)

    def offsets(self) -> dict[Partition, int]:
        return {partition: position.offset for partition, position in self._lease.positions.items()}

    async def inspect(self) -> None:
        """Notice what no fetch or commit would show: a topic remade, or Redis lost while idle."""
        self.fetch_offsets = await asyncio.to_thread(fetch_offsets, self._database.site)
        self._outdated |= self.fetch_offsets.topic_ids != self._lease.topic_ids
        self._outdated |= await self._database.fencing_token() != self._lease.fencing_token

    def is_over(self) -> bool:
        stale = self._replica.drifted and time.monotonic() > self._replica.loaded + _REBASE_INTERVAL
        return stale or self._outdated

    async def hand_over(self) -> Replica | None:
        """Its replica, if the next turn can go on with that and need not load one."""
        if self.is_over() or await self._database.fencing_token() != self._lease.fencing_token:
            return None
        await self._replica.catch_up(self._lease.owner)
        return self._replica

    async def work(self, parts: Mapping[Partition, Part]) -> None:
        """Apply all that can be. After an exception the replica is ahead of Redis: begin anew."""
        self.backlog.add(parts)
        sweep = time.monotonic() > self._sweep_at
        if sweep:
            self._sweep_at = time.monotonic() + _SWEEP_INTERVAL
            await self._advance_frontier()
        for topic in INPUTS:
            idle = sweep
            while (entries := self.backlog.take(topic)) or idle:
                while await self._apply(topic, entries):
                    entries = []
                idle = False

    async def _advance_frontier(self) -> None:
        seen = self.fetch_offsets
        if seen.topic_ids == self._lease.topic_ids:
            stored = await self._database.table(self._database.keys.positions)
            self._frontier.advance(read_positions(stored, seen.topic_ids, seen.ends), seen)

    async def _apply(self, topic: Topic, entries: list[tuple[Partition, Entry]]) -> bool:
        """Commit one batch, and return whether more sessions may be due to time out."""
        await self._replica.catch_up(self._lease.owner)
        positions = {
            partition: it
            for partition, it in self._lease.positions.items()
            if partition.topic is topic
        }
        batch, timed_out = Batch(topic, positions), {}
        future_dated = await FutureDatedEvents.among(
            self._database, (entry for _, entry in entries)
        )
        batch.sort(entries, self._erasures, future_dated)
        if topic is Topic.CATALOG:
            batch.file(self._replica.model, self._learning.ontology)
        elif positions:
            watermarks = self._watermarks(batch)
            timed_out = await self._timed_out(topic, watermarks)
            batch.homes |= timed_out
            if batch.homes:
                involved = batch.involved()
                states = dict(
                    zip(involved, await self._database.states(topic, involved), strict=True)
                )
                batch.learn(self._replica.model, states, watermarks, self._learning.holdout)

        change = batch.finish(self.backlog.next_offset)
        if change.partitions:
            await self._commit(change)
        return len(timed_out) >= _TIMEOUTS

    def _watermarks(self, batch: Batch) -> dict[int, int]:
        """For each partition, the clock time up to which its visitors' events have all come."""
        if batch.topic is Topic.REPLAY:
            return {
                partition.number: ingestion_time
                for partition, ingestion_time in batch.ingestion_times.items()
            }
        # Live time moves on while the site is quiet. Any lane may hold any visitor's next event.
        now = milliseconds_now()
        own = min(
            now if self.backlog.is_drained(partition) else it
            for partition, it in batch.ingestion_times.items()
        )
        return {
            partition.number: min(own, self._time_limit(partition))
            for partition in batch.ingestion_times
        }

    def _time_limit(self, partition: Partition) -> int:
        return self._frontier.time

    async def _timed_out(self, topic: Topic, watermarks: Mapping[int, int]) -> dict[str, int]:
        pipeline = self._database.redis.pipeline(transaction=False)
        for number, watermark in watermarks.items():
            active = self._database.keys.active(Partition(topic, number))
            pipeline.zrangebyscore(active, "-inf", f"({watermark - SESSION_TIMEOUT}", 0, _TIMEOUTS)
        found = zip(watermarks, await pipeline.execute(), strict=True)
        return {who.decode(): number for number, visitors in found for who in visitors}

    async def _commit(self, change: Checkpoint) -> None:
        receipt = await self._lease.commit(change)
        self._replica.note_commit(receipt)
        if receipt.backlog > BACKLOG_CAP * (1 + len(self._replica.model.item_ids) // CAP_ITEMS):
            await take_snapshot(self._database)
        while receipt.unsent > _UNSENT_CAP and await unsent(self._database, change.partitions):
            await asyncio.sleep(0.05)
