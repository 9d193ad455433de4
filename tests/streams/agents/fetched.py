"""Builds records as a fetch brings them."""

import json

from aiokafka import ConsumerRecord

from tests.streams.running import event
from trodden.streams.agents.fetches import PartitionFetch

ARRIVAL = 1_800_000_000_000


def record(offset, value, headers=(), arrival=ARRIVAL):
    value = json.dumps(value).encode()
    return ConsumerRecord("topic", 0, offset, arrival, 1, None, value, None, 0, 0, headers)


def fetch_of(times, start=0, behind=False):
    views = [event("v", "a", timestamp=time) for time in times]
    records = [record(offset, view) for offset, view in enumerate(views, start)]
    return PartitionFetch(records, start + len(records), behind)
