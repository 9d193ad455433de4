import time

from streams.agents.fetches import Part
from streams.agents.shift import Shift
from streams.learning import Learning
from streams.store.erasures import Erasures
from streams.store.replica import load_replica
from streams.store.snapshots import kept_snapshots
from streams.store.topics import Lane, Topic, home_partition
from tests.streams.agents.fetched import record
from tests.streams.running import event, with_database

LANE = Lane(Topic.EVENTS, home_partition("v"))


def an_hour_old(behind):
    arrival = int(time.time() - 3600) * 1000
    return {LANE: Part([record(0, event("v", "a"), arrival=arrival)], 1, behind)}


def test_live_time_moves_on_only_once_the_backlog_is_drained(site, monkeypatch):
    monkeypatch.setattr("streams.agents.shift._SWEEP_INTERVAL", 0)

    async def work(database):
        shift = await Shift.begin(database, [LANE], Learning(), Erasures())
        await shift.work(an_hour_old(behind=True))
        assert await database.redis.zrange(database.active(LANE), 0, -1) == [b"v"]

        await shift.work({LANE: Part([], 1, behind=False)})
        assert await database.redis.zrange(database.active(LANE), 0, -1) == []

    with_database(site, work)


def test_a_worker_takes_the_snapshot_when_the_lessons_pass_their_cap(site, monkeypatch):
    monkeypatch.setattr("streams.agents.shift.BACKLOG_CAP", 0)

    async def work(database):
        await (await Shift.begin(database, [LANE], Learning(), Erasures())).work(
            an_hour_old(behind=True)
        )
        [kept] = await kept_snapshots(site)
        assert kept.lesson_id == (await load_replica(database)).lesson_id

    with_database(site, work)
