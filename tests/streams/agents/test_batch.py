from tests.streams.agents.fetched import record
from tests.streams.running import event
from trodden.streams.agents.batch import Batch
from trodden.streams.agents.foretold import Foretold
from trodden.streams.agents.intake import understand
from trodden.streams.store.erasures import Erasures
from trodden.streams.store.positions import Position
from trodden.streams.store.topics import PARTITIONS, Lane, Topic, home_partition

HOME = Lane(Topic.EVENTS, home_partition("v"))
ELSEWHERE = Lane(Topic.EVENTS, (HOME.partition + 1) % PARTITIONS)


def sorted_at(lane, position, *records):
    batch = Batch(Topic.EVENTS, {lane: position})
    entries = understand(Topic.EVENTS, list(records))
    batch.sort(((lane, entry) for entry in entries), Erasures(), Foretold())
    return batch.homes, batch.finish(lambda _: position.offset + len(records)).lanes[lane]


def test_a_stray_event_goes_home_and_counts_there_once():
    view = event("v", "a")
    homes, change = sorted_at(ELSEWHERE, Position("id"), record(41, view))
    [(key, value, headers)] = change.parcels[HOME]
    assert (homes, key, value) == ({}, b"v", record(41, view).value)

    homes, change = sorted_at(HOME, Position("id"), record(0, view, headers))
    assert homes == {"v": HOME.partition}

    homes, _ = sorted_at(HOME, change.position, record(1, view, headers))
    assert homes == {}
