import msgspec
import pytest
from redis.exceptions import OutOfMemoryError

from tests.models.learning import contents, learned
from tests.streams.running import claimed, produce, records, with_database
from trodden.models.errors import FormatError
from trodden.models.recommend.model import Model
from trodden.streams.jobs.snapshot import take_snapshot
from trodden.streams.store.ledger import Change, LaneChange
from trodden.streams.store.positions import Position
from trodden.streams.store.replica import BrokenChainError, load_replica
from trodden.streams.store.snapshots import SNAPSHOTS, kept_snapshots
from trodden.streams.store.topics import Lane, Topic, delete_before, end_offsets

LANE = Lane(Topic.EVENTS, 0)


@pytest.fixture(scope="module")
def lessons(shop_log):
    return [step.lesson for step in learned(shop_log[:4000], batch=1000)[1]]


def after(lessons):
    model = Model()
    for lesson in lessons:
        model.follow(lesson)
    return contents(model)


async def commit(database, lesson, offset=0):
    claim = await claimed(database, [LANE])
    return await claim.commit(Change({LANE: LaneChange(Position("id", offset))}, lesson))


@pytest.fixture
def snapshotted(site, lessons):
    """A site with four lessons, and a snapshot after each of the first three."""

    async def work(database):
        for number, lesson in enumerate(lessons, 1):
            await commit(database, lesson, offset=number)
            if number < len(lessons):
                await take_snapshot(database)

    with_database(site, work)
    return site


def test_a_snapshot_and_the_lessons_after_it_are_the_model(snapshotted, lessons):
    async def work(database):
        assert contents((await load_replica(database)).model) == after(lessons)
        assert len(await kept_snapshots(snapshotted)) == 2
        assert await database.redis.xlen(database.key("lessons")) == 3

    with_database(snapshotted, work)


def test_damaged_and_unfinished_snapshots_are_passed_over(snapshotted, lessons):
    chunk = msgspec.msgpack.decode(records(snapshotted, Topic.SNAPSHOTS)[-1].value)
    damaged = chunk | {"number": 0, "total": 1, "data": b"damaged"}
    unfinished = chunk | {"number": 0, "total": 99}
    produce(
        snapshotted, Topic.SNAPSHOTS, [*map(msgspec.msgpack.encode, (damaged, unfinished)), b"?"]
    )

    assert contents(with_database(snapshotted, load_replica).model) == after(lessons)

    produce(snapshotted, Topic.SNAPSHOTS, [msgspec.msgpack.encode({"format": 2})])
    with pytest.raises(FormatError, match="format 2"):
        with_database(snapshotted, load_replica)


def test_a_follower_that_is_ahead_of_redis_notices(snapshotted, lessons):
    async def work(database):
        follower, stream = await load_replica(database), database.key("lessons")
        [(last, fields)] = await database.redis.xrevrange(stream, count=1)
        await database.redis.xdel(stream, last)
        await database.redis.set(database.key("head"), fields[b"after"])

        with pytest.raises(BrokenChainError, match="lost the lesson"):
            await follower.catch_up()
        assert contents((await load_replica(database)).model) == after(lessons[:3])

    with_database(snapshotted, work)


def test_no_snapshot_is_taken_of_commits_whose_output_is_unsent(site, monkeypatch):
    monkeypatch.setattr("trodden.streams.jobs.snapshot._PATIENCE", 0)

    async def work(database):
        change = LaneChange(Position("id", 1), parcels={SNAPSHOTS: [(None, b"unsent", ())]})
        await (await claimed(database, [LANE])).commit(Change({LANE: change}))
        await take_snapshot(database)
        assert await kept_snapshots(site) == []

    with_database(site, work)


def test_a_full_redis_refuses_commits_and_can_still_be_trimmed(snapshotted, lessons):
    async def work(database):
        claim = await claimed(database, [LANE])
        await database.redis.config_set("maxmemory", 1)
        try:
            with pytest.raises(OutOfMemoryError):
                await claim.commit(Change({LANE: LaneChange(Position("id", 9))}, lessons[0]))
            assert await database.is_full()
            for _ in range(2):
                await take_snapshot(database)
        finally:
            await database.redis.config_set("maxmemory", 0)
        assert await database.redis.xlen(database.key("lessons")) == 1
        assert contents((await load_replica(database)).model) == after(lessons)

    with_database(snapshotted, work)


def test_lost_snapshots_are_reported(snapshotted):
    delete_before(snapshotted, SNAPSHOTS, end_offsets(snapshotted, [SNAPSHOTS])[SNAPSHOTS])
    with pytest.raises(FormatError, match="snapshot that Kafka no longer has"):
        with_database(snapshotted, load_replica)


def test_a_worker_whose_lesson_is_overtaken_knows_that_it_has_drifted(site, lessons):
    async def work(database):
        replica = await load_replica(database)
        replica.note_commit(await commit(database, lessons[0]))
        assert not replica.drifted
        await commit(database, lessons[1])
        replica.note_commit(await commit(database, lessons[2]))
        assert replica.drifted

    with_database(site, work)
