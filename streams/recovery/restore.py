"""The two passes over the input topics by which one worker makes good what Redis has lost."""

import asyncio
from collections.abc import Collection, Mapping

from aiokafka import TopicPartition

from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.model.delta import ModelDelta
from trodden.streams.agents.fetches import TICK, Part
from trodden.streams.agents.forwarding import origin_of, partition_name
from trodden.streams.agents.task import Task
from trodden.streams.recovery.published import Answers
from trodden.streams.store.kafka.consumer import read_to_end, reading
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import Partition, PartitionOffsets, Topic
from trodden.streams.store.outages import forever
from trodden.streams.store.redis.checkpoint import Checkpoint, Lease, Position
from trodden.streams.store.redis.outbox import publish, unsent


class _Pass(Task):
    """A turn at all lanes. It reads them itself, since it is no part of the consumer group."""

    _limits: Mapping[Partition, int]

    async def _forwarded_after(self, starts: Mapping[Partition, int]) -> set[tuple[str, int]]:
        """The origins of the forwarded records from these offsets on."""
        inputs = {
            partition: start
            for partition, start in starts.items()
            if partition.topic is not Topic.CATALOG
        }
        origins = set[tuple[str, int]]()
        async for records in read_to_end(self._database.site, inputs):
            origins.update(filter(None, (origin_of(it) for it in records if it.headers)))
        return origins

    async def _work_up_to(
        self, ends: Mapping[Partition, int], forwarded: Collection[tuple[str, int]]
    ) -> None:
        """A record that has been forwarded counts in its home lane, and not at its origin."""
        site, reached = self._database.site, self.offsets()
        names = {
            partition: partition_name(partition, it)
            for partition, it in self._lease.positions.items()
        }
        named = {
            partition: TopicPartition(partition.topic.of(site), partition.number)
            for partition in ends
        }
        await self.work(
            {partition: Part([], at, at < ends[partition]) for partition, at in reached.items()}
        )
        async with reading(site, reached) as consumer:
            while unread := {
                partition for partition in ends if reached[partition] < ends[partition]
            }:
                wanted = unread - self.backlog.full_partitions() or unread
                fetched = await consumer.getmany(*map(named.get, wanted), timeout_ms=1000)
                parts = {}
                for partition in wanted:
                    reached[partition] = min(
                        await consumer.position(named[partition]), ends[partition]
                    )
                    records = [
                        it
                        for it in fetched.get(named[partition], ())
                        if it.offset < ends[partition]
                        and (names[partition], it.offset) not in forwarded
                    ]
                    parts[partition] = Part(
                        records, reached[partition], reached[partition] < ends[partition]
                    )
                await self.work(parts)
        await asyncio.sleep(TICK)  # for which the backlog waits for more of a replay
        self._sweep_at = 0
        await self.work({})

    def _time_limit(self, partition: Partition) -> int:
        return self._limits[partition]


class VisitorRestore(_Pass):
    """Puts what a snapshot has learned from back into visitors' states, and changes nothing else.

    It learns as it goes, so that the states are the same as before, but its model is thrown away.
    """

    async def run(self, learned: Mapping[Partition, Position]) -> None:
        self._limits = {partition: position.watermark for partition, position in learned.items()}
        ends = {
            partition: min(it.offset, self.fetch_offsets.ends[partition])
            for partition, it in learned.items()
        }
        await self._work_up_to(ends, await self._forwarded_after(ends))

    @classmethod
    async def _move_into_range(cls, lease: Lease, seen: PartitionOffsets) -> None:
        """What retention has deleted was learned, and was reported when the wipe was found."""

    async def _commit(self, change: Checkpoint) -> None:
        for partition in change.partitions.values():
            partition.batches.clear()
        change.delta, change.predictions, change.erased = ModelDelta(), PredictionRecords(), []
        change.counts.clear()
        await self._lease.commit(change)


class Relearning(_Pass):
    """Applies what the topics hold past Redis's positions, and answers only what has no slate."""

    async def run(self, answers: Answers) -> None:
        self._answers, database, partitions = answers, self._database, self.fetch_offsets.ends
        forwarded = await self._forwarded_after(self.offsets())
        # No visitor may fall idle while a forwarded event of theirs is still to come.
        self._limits = {
            partition: position.watermark if forwarded else self.fetch_offsets.time
            for partition, position in self._lease.positions.items()
        }
        async with producing(database.site) as producer:
            sent = asyncio.create_task(
                forever(
                    lambda: publish(
                        database, producer, partitions, self._lease.fencing_token, note=False
                    )
                )
            )
            try:
                await self._work_up_to(partitions, forwarded)
                while await unsent(database, partitions):
                    await asyncio.sleep(0.05)
            finally:
                sent.cancel()

    async def _commit(self, change: Checkpoint) -> None:
        for partition in change.partitions.values():
            for output, records in partition.batches.items():
                if output.topic is Topic.RECOMMENDATIONS:
                    records[:] = [it for it in records if not self._answers.has(it[1])]
        change.predictions = PredictionRecords()  # they have been seen
        await super()._commit(change)
