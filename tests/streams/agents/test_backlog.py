import pytest

from tests.streams.agents.fetched import part
from trodden.streams.agents.backlog import BATCH, Backlog
from trodden.streams.agents.fetches import Part
from trodden.streams.store.kafka.topics import Partition, Topic

FIRST, SECOND = Partition(Topic.EVENTS, 0), Partition(Topic.EVENTS, 1)


def backlog_of(first, second):
    backlog = Backlog({FIRST: 0, SECOND: 0})
    backlog.add({FIRST: first, SECOND: second})
    return backlog


def seconds(backlog):
    return [entry.time // 1000 for _, entry in backlog.take(Topic.EVENTS)]


def test_lanes_merge_by_time_and_each_keeps_its_order():
    assert seconds(backlog_of(part([1, 5, 2]), part([3, 4, 6]))) == [1, 3, 4, 5, 2, 6]


def test_nothing_overtakes_a_lane_that_has_more_in_kafka():
    backlog = backlog_of(part([1, 4, 6]), part([2, 3], behind=True))
    assert seconds(backlog) == [1, 2, 3]
    assert seconds(backlog) == []
    assert (backlog.next_offset(FIRST), backlog.next_offset(SECOND)) == (1, 2)

    backlog.add({SECOND: part([5], start=2)})
    assert seconds(backlog) == [4, 5, 6]


def test_lanes_take_turns_when_times_are_equal():
    batch = backlog_of(part([1, 1]), part([1, 1])).take(Topic.EVENTS)
    assert [partition for partition, _ in batch] == [FIRST, SECOND, FIRST, SECOND]


def test_a_full_lane_is_held_and_a_gap_is_passed():
    backlog = backlog_of(part(range(BATCH + 1)), Part([], 7, behind=False))
    assert backlog.full_partitions() == {FIRST}
    assert len(seconds(backlog)) == 250
    assert backlog.full_partitions() == set()
    assert backlog.next_offset(SECOND) == 7


@pytest.mark.parametrize(("lanes", "size"), [(12, 4000), (8, 4000), (4, 1000), (1, 250)])
def test_a_worker_that_shares_the_lanes_takes_smaller_batches(partitions, size):
    parts = {Partition(Topic.EVENTS, number): part(range(500)) for number in range(partitions)}
    backlog = Backlog(dict.fromkeys(parts, 0))
    backlog.add(parts)
    assert len(seconds(backlog)) == size
