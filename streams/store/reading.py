"""Reads topics outside any consumer group."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from streams.settings import Site
from streams.store.access import client_options
from streams.store.topics import Lane, Topic


@asynccontextmanager
async def reading(site: Site, starts: Mapping[Lane, int]) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer at these offsets, or at the oldest record kept."""
    named = {TopicPartition(lane.topic.of(site), lane.partition): starts[lane] for lane in starts}
    options = {"auto_offset_reset": "earliest", "fetch_max_wait_ms": 200}
    options["isolation_level"] = "read_committed"
    async with AIOKafkaConsumer(**client_options(site), **options) as consumer:
        consumer.assign(list(named))
        for partition, first in (await consumer.beginning_offsets(list(named))).items():
            consumer.seek(partition, max(named[partition], first))
        yield consumer


async def _up_to_now(consumer: AIOKafkaConsumer) -> AsyncIterator[list[ConsumerRecord]]:
    ends = await consumer.end_offsets(list(consumer.assignment()))
    while unread := [it for it in ends if await consumer.position(it) < ends[it]]:
        for records in (await consumer.getmany(*unread, timeout_ms=1000)).values():
            yield records


async def read_to_end(
    site: Site, starts: Mapping[Lane, int]
) -> AsyncIterator[list[ConsumerRecord]]:
    """Yield what the lanes hold now, from these offsets on."""
    async with reading(site, starts) as consumer:
        async for records in _up_to_now(consumer):
            yield records


def apply_records(table: dict[bytes, bytes], records: Iterable[tuple[bytes, bytes | None]]) -> None:
    for key, value in records:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


async def mirror(site: Site, topic: Topic) -> AsyncGenerator[dict[bytes, bytes], None]:
    """Yield the latest value of each key in a compacted topic: now, and after every change."""
    table: dict[bytes, bytes] = {}
    async with reading(site, {Lane(topic, 0): 0}) as consumer:
        while True:
            async for records in _up_to_now(consumer):
                apply_records(table, ((it.key, it.value) for it in records))
            yield table
            record = await consumer.getone()
            apply_records(table, [(record.key, record.value)])
