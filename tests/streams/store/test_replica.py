from itertools import count

import msgspec
import pytest
from redis.exceptions import OutOfMemoryError

from tests.models.learning import contents, learned
from tests.streams.running import leased, produce, records, with_database
from trodden.models.errors import FormatError
from trodden.models.recommend.model.model import Model
from trodden.streams.jobs.snapshot import take_snapshot
from trodden.streams.recovery.stale import is_stale
from trodden.streams.store.kafka.snapshots import SNAPSHOTS, kept_snapshots
from trodden.streams.store.kafka.topics import Partition, Topic, delete_before, end_offsets
from trodden.streams.store.redis.checkpoint import Checkpoint, PartitionCheckpoint, Position
from trodden.streams.store.replica import BrokenChainError, Replica, StaleRedisError, load_replica

PARTITION = Partition(Topic.EVENTS, 0)


@pytest.fixture(scope="module")
def deltas(shop_log):
    return [step.delta for step in learned(shop_log[:4000], batch=1000)[1]]


def after(deltas, only_serving=False):
    model = Model(only_serving=only_serving)
    for delta in deltas:
        model.apply(delta)
    return contents(model)


async def commit(database, delta, offset=0):
    lease = await leased(database, [PARTITION])
    return await lease.commit(
        Checkpoint({PARTITION: PartitionCheckpoint(Position("id", offset))}, delta)
    )


@pytest.fixture
def snapshotted(site, deltas):
    """A site with four deltas, and a snapshot after each of the first three."""

    async def work(database):
        for number, delta in enumerate(deltas, 1):
            await commit(database, delta, offset=number)
            if number < len(deltas):
                await take_snapshot(database)

    with_database(site, work)
    return site


def test_a_snapshot_and_the_deltas_after_it_are_the_model(snapshotted, deltas):
    async def work(database):
        assert contents((await load_replica(database)).model) == after(deltas)
        assert len(await kept_snapshots(snapshotted)) == 2
        assert await database.redis.xlen(database.keys.deltas) == 3

    with_database(snapshotted, work)


def test_damaged_and_unfinished_snapshots_are_passed_over(snapshotted, deltas):
    chunk = msgspec.msgpack.decode(records(snapshotted, Topic.SNAPSHOTS)[-1].value)
    damaged = chunk | {"number": 0, "total": 1, "data": b"damaged"}
    unfinished = chunk | {"number": 0, "total": 99}
    produce(
        snapshotted, Topic.SNAPSHOTS, [*map(msgspec.msgpack.encode, (damaged, unfinished)), b"?"]
    )

    assert contents(with_database(snapshotted, load_replica).model) == after(deltas)

    produce(snapshotted, Topic.SNAPSHOTS, [msgspec.msgpack.encode({"format": 3})])
    with pytest.raises(FormatError, match="format 3"):
        with_database(snapshotted, load_replica)


def test_a_follower_that_is_ahead_of_redis_notices(snapshotted, deltas):
    async def work(database):
        follower, stream = await load_replica(database), database.keys.deltas
        [(last, fields)] = await database.redis.xrevrange(stream, count=1)
        await database.redis.xdel(stream, last)
        await database.redis.set(database.keys.head, fields[b"after"])

        with pytest.raises(BrokenChainError, match="lost the model delta"):
            await follower.catch_up()
        assert contents((await load_replica(database)).model) == after(deltas[:3])

    with_database(snapshotted, work)


def test_no_snapshot_is_taken_of_commits_whose_output_is_unsent(site, monkeypatch):
    monkeypatch.setattr("trodden.streams.jobs.snapshot._TIMEOUT", 0)

    async def work(database):
        owned = PartitionCheckpoint(Position("id", 1), batches={SNAPSHOTS: [(None, b"unsent", ())]})
        await (await leased(database, [PARTITION])).commit(Checkpoint({PARTITION: owned}))
        await take_snapshot(database)
        assert await kept_snapshots(site) == []

    with_database(site, work)


def test_a_full_redis_refuses_commits_and_can_still_be_trimmed(snapshotted, deltas):
    async def work(database):
        lease = await leased(database, [PARTITION])
        await database.redis.config_set("maxmemory", 1)
        try:
            with pytest.raises(OutOfMemoryError):
                await lease.commit(
                    Checkpoint({PARTITION: PartitionCheckpoint(Position("id", 9))}, deltas[0])
                )
            assert await database.is_full()
            for _ in range(2):
                await take_snapshot(database)
        finally:
            await database.redis.config_set("maxmemory", 0)
        assert await database.redis.xlen(database.keys.deltas) == 1
        assert contents((await load_replica(database)).model) == after(deltas)

    with_database(snapshotted, work)


def test_lost_snapshots_are_reported(snapshotted):
    delete_before(snapshotted, SNAPSHOTS, end_offsets(snapshotted, [SNAPSHOTS])[SNAPSHOTS])
    with pytest.raises(FormatError, match="snapshot that Kafka no longer has"):
        with_database(snapshotted, load_replica)


def test_redis_is_stale_only_before_both_snapshots_and_no_model_is_loaded_to_say_no(
    snapshotted, monkeypatch
):
    async def work(database):
        keys, kept = database.keys, await kept_snapshots(snapshotted)
        with monkeypatch.context() as patch:
            patch.delattr(Model, "restored")
            assert [await is_stale(database, it.delta_id) for it in kept] == [False, False]
        await database.redis.delete(keys.deltas)
        await database.redis.set(keys.head, "1-0")
        assert await is_stale(database, "1-0")

    with_database(snapshotted, work)


def test_a_worker_whose_delta_is_overtaken_knows_that_it_has_drifted(site, deltas):
    async def work(database):
        replica = await load_replica(database)
        replica.note_commit(await commit(database, deltas[0]))
        assert not replica.drifted
        await commit(database, deltas[1])
        replica.note_commit(await commit(database, deltas[2]))
        assert replica.drifted

    with_database(site, work)


def test_a_recovery_during_a_load_is_not_taken_for_a_lost_snapshot(snapshotted, monkeypatch):
    async def work(database):
        head, tries = await database.redis.get(database.keys.head), count(1)
        await database.redis.set(database.keys.head, "1-0")

        async def catch_up(_):
            if next(tries) == 6:  # the last: two rounds, of two snapshots and none
                await database.redis.set(database.keys.head, head)
            raise BrokenChainError

        monkeypatch.setattr(Replica, "catch_up", catch_up)
        with pytest.raises(StaleRedisError):
            await load_replica(database)

    with_database(snapshotted, work)
