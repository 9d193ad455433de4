"""Asks again and again where some lanes end, over one connection."""

from collections.abc import AsyncGenerator, Iterable

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.settings import Site
from streams.store.access import client_options
from streams.store.topics import Lane


async def polling_ends(site: Site, lanes: Iterable[Lane]) -> AsyncGenerator[dict[Lane, int], None]:
    named = {TopicPartition(lane.topic.of(site), lane.partition): lane for lane in lanes}
    options = {"isolation_level": "read_committed", "request_timeout_ms": 10_000}
    async with AIOKafkaConsumer(**client_options(site), **options) as consumer:
        while True:
            yield {named[it]: end for it, end in (await consumer.end_offsets(list(named))).items()}
