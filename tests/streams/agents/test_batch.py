from tests.streams.agents.fetched import record
from tests.streams.running import event
from trodden.streams.agents.batch import Batch
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import understand
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.topics import PARTITIONS, Partition, Topic, home_partition
from trodden.streams.store.redis.checkpoint import Position

HOME = Partition(Topic.EVENTS, home_partition("v"))
ELSEWHERE = Partition(Topic.EVENTS, (HOME.number + 1) % PARTITIONS)


def sorted_at(partition, position, *records):
    batch = Batch(Topic.EVENTS, {partition: position})
    entries = understand(Topic.EVENTS, list(records))
    batch.sort(((partition, entry) for entry in entries), Erasures(), FutureDatedEvents())
    return batch.homes, batch.finish(lambda _: position.offset + len(records)).partitions[partition]


def test_a_stray_event_goes_home_and_counts_there_once():
    view = event("v", "a")
    homes, change = sorted_at(ELSEWHERE, Position("id"), record(41, view))
    [(key, value, headers)] = change.batches[HOME]
    assert (homes, key, value) == ({}, b"v", record(41, view).value)

    homes, change = sorted_at(HOME, Position("id"), record(0, view, headers))
    assert homes == {"v": HOME.number}

    homes, _ = sorted_at(HOME, change.position, record(1, view, headers))
    assert homes == {}
