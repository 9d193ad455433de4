import asyncio

import pytest
from aiokafka import TopicPartition
from aiokafka.errors import OutOfOrderSequenceNumber

from tests.streams.running import records
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import Partition, Topic


def test_a_producer_recovers_from_a_batch_that_expired_in_an_outage(site):
    async def work():
        async with producing(site) as producer:

            async def send(value):
                await producer.send({Partition(Topic.EVENTS, 0): [(None, value, ())]})

            await send(b"before")
            # This is what aiokafka does when a partition has had no leader for 40 seconds.
            partition = TopicPartition(Topic.EVENTS.of(site), 0)
            producer._producer._txn_manager.increment_sequence_number(partition, 1)
            with pytest.raises(OutOfOrderSequenceNumber):
                await send(b"refused")
            await send(b"after")

    asyncio.run(work())
    assert [it.value for it in records(site, Topic.EVENTS)] == [b"before", b"after"]
