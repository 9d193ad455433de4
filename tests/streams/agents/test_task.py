import time

import pytest

from tests.streams.agents.fetched import record
from tests.streams.running import event, produce, recovered, with_database
from trodden.streams.agents.fetches import Part
from trodden.streams.agents.task import Task
from trodden.streams.config.settings import Learning
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.snapshots import kept_snapshots
from trodden.streams.store.kafka.topics import PARTITIONS, Partition, Topic, home_partition
from trodden.streams.store.redis.outbox import waiting
from trodden.streams.store.replica import load_replica

PARTITION = Partition(Topic.EVENTS, home_partition("v"))
ELSEWHERE = Partition(Topic.EVENTS, (PARTITION.number + 1) % PARTITIONS)
HOUR = 3600


@pytest.fixture(autouse=True)
def _always_sweeping(monkeypatch):
    monkeypatch.setattr("trodden.streams.agents.task._SWEEP_INTERVAL", 0)


async def begin(database, partition=PARTITION):
    return await Task.begin(
        database, await recovered(database), [partition], Learning(), Erasures()
    )


def arrived(seconds_ago, view, offset=0, behind=False, headers=()):
    arrival = int(time.time() - seconds_ago) * 1000
    return Part([record(offset, view, headers, arrival)], offset + 1, behind)


async def is_active(database):
    return await database.redis.zrange(database.keys.active(PARTITION), 0, -1) == [b"v"]


def test_live_time_moves_on_only_once_the_backlog_is_drained(site):
    async def work(database):
        turn = await begin(database)
        await turn.work({PARTITION: arrived(HOUR, event("v", "a"), behind=True)})
        assert await is_active(database)

        await turn.work({PARTITION: Part([], 1, behind=False)})
        assert not await is_active(database)

    with_database(site, work)


def test_a_visitor_stays_active_until_what_another_worker_forwards_has_come(site):
    earlier, later = (event("v", it, timestamp=time.time() - HOUR - ord(it)) for it in "ba")
    produce(site, Topic.EVENTS, [earlier], partition=ELSEWHERE.number)

    async def work(database):
        home, other = await begin(database), await begin(database, ELSEWHERE)
        await home.work({PARTITION: arrived(HOUR, later)})
        assert await is_active(database)  # the other is behind
        await other.work({ELSEWHERE: arrived(HOUR, earlier)})
        await home.work({})
        assert await is_active(database)  # its record is on the way

        [(_, _, headers)] = (await waiting(database, [ELSEWHERE]))[PARTITION]
        await home.work({PARTITION: arrived(HOUR - 1, earlier, offset=1, headers=headers)})
        await home.work({})
        assert not await is_active(database)
        counts = await database.counts()
        assert (counts["events:applied"], counts["events:late"]) == (2, 0)

    with_database(site, work)


@pytest.mark.parametrize("ahead", [1, 600, 10 * HOUR])
def test_an_event_dated_in_the_future_is_known_again_after_an_idle_spell(site, ahead):
    view = event("v", "a", timestamp=time.time() - 2 * HOUR + ahead)

    async def work(database):
        turn = await begin(database)
        backlog = [*arrived(2 * HOUR, view).records, *arrived(HOUR, view, offset=1).records]
        await turn.work({PARTITION: Part(backlog, 2, behind=False)})
        assert not await is_active(database)
        await turn.work({PARTITION: arrived(0, view, offset=2)})
        assert (await database.counts())["events:applied"] == 1
        await turn.work({PARTITION: arrived(0, event("v", "b"), offset=3)})
        assert (await database.counts())["events:applied"] == 2

    with_database(site, work)


def test_an_erasure_is_completed_if_redis_has_lost_the_web_roles_part(site):
    async def work(database):
        left = database.keys.merged("v"), database.keys.visitor_prefix(Topic.REPLAY) + "v"
        await database.redis.mset(dict.fromkeys(left, "personal"))
        await (await begin(database)).work({PARTITION: arrived(0, event("v", "", type="erase"))})
        assert not await database.redis.exists(*left)

    with_database(site, work)


def test_a_position_past_the_end_of_its_lane_goes_back(site, caplog):
    async def work(database):
        await (await begin(database)).work({PARTITION: Part([], 5, behind=False)})
        assert (await begin(database)).offsets() == {PARTITION: 0}

    with_database(site, work)
    assert f"Kafka has lost the end of {PARTITION}" in caplog.text


def test_a_worker_takes_the_snapshot_when_the_lessons_pass_their_cap(site, monkeypatch):
    monkeypatch.setattr("trodden.streams.agents.task.BACKLOG_CAP", 0)

    async def work(database):
        end = event("v", "", type="session_end")  # no slate, so that nothing waits to be sent
        await (await begin(database)).work({PARTITION: arrived(0, end)})
        [kept] = await kept_snapshots(site)
        assert kept.delta_id == (await load_replica(database)).delta_id

    with_database(site, work)
