"""Processes some partitions, batch by batch, for as long as a lease on them holds."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT
from trodden.streams.agents.backlog import Backlog
from trodden.streams.agents.cataloguing import catalogue_delta, search_delta
from trodden.streams.agents.fetches import PartitionFetch
from trodden.streams.agents.forwarding import ForwardingWatermark
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import Entry
from trodden.streams.agents.learning import add_state, counts_of, learn, output_of, visitors_needed
from trodden.streams.agents.routing import route
from trodden.streams.agents.spans import add_spans
from trodden.streams.agents.states import VisitorStates
from trodden.streams.config.settings import Learning
from trodden.streams.jobs.snapshot import BACKLOG_CAP, CAP_ITEMS, take_snapshot
from trodden.streams.schemas.event_types import feedback_types_in
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.topics import (
    INPUTS,
    MAPPED,
    Partition,
    PartitionOffsets,
    Topic,
    fetch_offsets,
)
from trodden.streams.store.redis.checkpoint import (
    Checkpoint,
    Lease,
    stored_positions,
)
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.outbox import unsent
from trodden.streams.store.replica import Replica

_TIMEOUTS = 1000  # sessions of one partition that one batch may close
_UNSENT_CAP = 256  # commits in an outbox, after which learning waits for Kafka
_RELOAD_INTERVAL = 300  # seconds, for a replica that has drifted
_SWEEP_INTERVAL = 0.5  # seconds between looks for timed-out sessions, but for those of a replay


@dataclass
class Task:
    database: Database
    learning: Learning
    erasures: Erasures
    lease: Lease
    kafka_offsets: PartitionOffsets
    replica: Replica
    watermark_limits: Mapping[Partition, int] | None = None  # in place of the forwarding watermark
    before_commit: Callable[[Checkpoint], None] | None = None  # it may change the checkpoint
    # It raises if the site has newer settings, which may name a type that this task does not know.
    check_settings: Callable[[], Awaitable[None]] | None = None
    # It is set after a commit of more than served views and feedback.
    slates_wanted: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        rewards, homes = self.learning.config.rewards, self.database.site.partitions
        self.backlog = Backlog(self.lease.offsets(), homes, feedback_types_in(rewards))
        self._forwarding = ForwardingWatermark(self.lease.positions)
        self._states = VisitorStates(self.database, self.erasures)
        self._sweep_at, self._looked_at, self._outdated = time.monotonic(), 0, False

    async def inspect(self) -> None:
        """Notice what no fetch or commit would show: a new topic, or Redis lost while idle."""
        self.kafka_offsets = await asyncio.to_thread(fetch_offsets, self.database.site)
        self._outdated |= self.kafka_offsets.topic_ids != self.lease.topic_ids
        self._outdated |= await self.database.fencing_token() != self.lease.fencing_token

    def is_over(self) -> bool:
        stale = self.replica.drifted and time.monotonic() > self.replica.loaded + _RELOAD_INTERVAL
        return stale or self._outdated

    async def hand_over(self) -> Replica | None:
        """Its replica, if the next task can go on with that and need not load one."""
        if self.is_over() or await self.database.fencing_token() != self.lease.fencing_token:
            return None
        await self.replica.catch_up(self.lease.owner)
        return self.replica

    async def process(
        self, fetched: Mapping[Partition, PartitionFetch], *, sweep: bool = False
    ) -> None:
        """Commit all that can be. After an exception the replica is ahead of Redis: begin anew.

        A sweep times out sessions even in a topic that has brought nothing.
        """
        self.backlog.add(fetched)
        if sweep := sweep or time.monotonic() > self._sweep_at:
            self._sweep_at = time.monotonic() + _SWEEP_INTERVAL
            await self._advance_forwarding_watermark()
        for topic in INPUTS:
            idle = sweep
            while (entries := self.backlog.take(topic)) or idle:
                while await self._commit_batch(topic, entries):
                    entries = []
                idle = False

    async def _commit_batch(self, topic: Topic, entries: list[tuple[Partition, Entry]]) -> bool:
        """Take one batch through its commit. Return whether more sessions may have timed out."""
        # 1. Apply what the other workers have learned.
        await self.replica.catch_up(self.lease.owner)
        model, timed_out = self.replica.model, {}

        # 2. Keep what this worker must learn, and forward, drop or set aside the rest.
        positions = {it: at for it, at in self.lease.positions.items() if it.topic is topic}
        future_dated = await FutureDatedEvents.among(self.database, (it for _, it in entries))
        homes = self.database.site.partitions
        batch, checkpoint = route(topic, entries, positions, homes, self.erasures, future_dated)
        if self.check_settings and checkpoint.counts["dead_letters"]:
            await self.check_settings()

        # 3. Apply changes to the catalogue, or else add the visitors whose sessions have timed out.
        if topic is Topic.CATALOG:
            if positions and not entries:  # only the catalogue's owner, once it is quiet
                checkpoint.delta = search_delta(model)
            else:
                ontology = self.learning.ontology
                has_more = not all(map(self.backlog.is_drained, positions))
                checkpoint.delta = catalogue_delta(batch.others, ontology, has_more=has_more)
            model.apply(checkpoint.delta)
        elif positions:
            self._forwarding.note_history(batch.earliest)
            watermarks = self._watermarks(topic, checkpoint)
            if not entries or topic is Topic.REPLAY or self._has_moved_on(watermarks):
                timed_out = await self._timed_out(watermarks)
            batch.homes |= timed_out

        if batch.homes:
            # 4. Read the visitors, and learn.
            needed = visitors_needed(batch)
            found = await self._states.read(topic, needed, model.tables)
            states = dict(zip(needed, found, strict=True))
            result = learn(model, batch, states, watermarks, self.learning)

            # 5. Put the new state, the counts and the output into the checkpoint.
            add_state(checkpoint, batch, result, watermarks)
            checkpoint.counts.update(counts_of(batch, result, self.learning.holdout))
            for (home, destination), records in output_of(model, batch, result).items():
                checkpoint.partitions[Partition(topic, home)].batches[destination] += records
        await add_spans(self.database, entries, checkpoint)

        # 6. Move the offsets on, and leave out the partitions in which nothing has happened.
        for partition, owned in list(checkpoint.partitions.items()):
            offset = self.backlog.next_offset(partition)
            has_changes = owned.visitors or checkpoint.delta.searched
            if offset == owned.position.offset and not has_changes:
                del checkpoint.partitions[partition]
            owned.position = replace(owned.position, offset=offset)

        # 7. Store all of it or none. Once that is on disk, `outbox.publish` sends the output.
        if checkpoint.partitions:
            await self.commit(checkpoint)
        if not all(it.event and (it.event.served or not it.event.item_id) for _, it in entries):
            self.slates_wanted.set()
        return len(timed_out) >= _TIMEOUTS

    async def commit(self, checkpoint: Checkpoint) -> None:
        """Store a checkpoint whose delta the replica has applied, and keep Redis from filling."""
        if self.before_commit:
            self.before_commit(checkpoint)
        result = await self.lease.commit(checkpoint)
        self.replica.note_commit(result)
        self._states.note_commit(checkpoint)
        if result.delta_bytes > BACKLOG_CAP * (1 + len(self.replica.model.item_ids) // CAP_ITEMS):
            await take_snapshot(self.database)
        while result.unsent > _UNSENT_CAP and await unsent(self.database, checkpoint.partitions):
            await asyncio.sleep(0.05)

    async def _advance_forwarding_watermark(self) -> None:
        offsets = self.kafka_offsets
        if offsets.topic_ids == self.lease.topic_ids:
            partitions = [*offsets.ends, MAPPED]
            positions = await stored_positions(self.database, offsets.topic_ids, partitions)
            self._forwarding.advance(positions, offsets)

    def _watermarks(self, topic: Topic, checkpoint: Checkpoint) -> dict[Partition, int]:
        """For each partition, the ingestion time up to which its visitors' events have all come."""
        times = {it: owned.position.ingestion_time for it, owned in checkpoint.partitions.items()}
        if topic is Topic.REPLAY:
            return times
        # Live time moves on while the site is quiet, and any partition may hold anyone's event.
        now = milliseconds_now()
        own = min(now if self.backlog.is_drained(it) else times[it] for it in times)
        limits = self.watermark_limits or dict.fromkeys(times, self._forwarding.time)
        return {it: self._forwarding.held_back(it, min(own, limits[it])) for it in times}

    def _has_moved_on(self, watermarks: Mapping[Partition, int]) -> bool:
        """Whether live time has moved enough since the last look for timed-out sessions."""
        earliest = min(watermarks.values())
        if abs(earliest - self._looked_at) < 1000 * _SWEEP_INTERVAL:
            return False
        self._looked_at = earliest
        return True

    async def _timed_out(self, watermarks: Mapping[Partition, int]) -> dict[str, int]:
        """Each such visitor's home."""
        pipeline = self.database.redis.pipeline(transaction=False)
        for partition, watermark in watermarks.items():
            active = self.database.keys.active(partition)
            pipeline.zrangebyscore(active, "-inf", f"({watermark - SESSION_TIMEOUT}", 0, _TIMEOUTS)
        found = zip(watermarks, await pipeline.execute(), strict=True)
        return {who.decode(): partition.number for partition, visitors in found for who in visitors}
