import copy
from collections import Counter
from contextlib import nullcontext

import pytest
from redis.exceptions import ConnectionError as RedisConnectionError

from tests.streams.running import leased, records, with_database
from trodden.models.errors import FormatError, ServiceError
from trodden.models.recommend.visitor.storage import VisitorUpdate
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis import transaction
from trodden.streams.store.redis.checkpoint import (
    VISITOR_TTL,
    Checkpoint,
    PartitionCheckpoint,
    Position,
)
from trodden.streams.store.redis.outbox import publish, unsent

PARTITION, OUTPUT = Partition(Topic.EVENTS, 3), Partition(Topic.RECOMMENDATIONS, 3)


def checkpoint(offset, **visitors):
    partition = PartitionCheckpoint(Position("id", offset), visitors)
    partition.batches[OUTPUT].append((b"v", b"slate %d" % offset, ()))
    return Checkpoint({PARTITION: partition}, counts=Counter(applied=1))


async def everything(database):
    keys = await database.redis.keys(database.keys.pattern())
    return {key: await database.redis.dump(key) for key in keys}


@pytest.mark.parametrize("msetex_since", [(8, 4), (99,)], ids=["Redis 8.4", "an older one"])
def test_a_commit_stores_visitors_offsets_and_counts(site, monkeypatch, msetex_since):
    monkeypatch.setattr("trodden.streams.store.redis.checkpoint._MSETEX_SINCE", msetex_since)

    async def work(database):
        lease, odd = await leased(database, [PARTITION]), 'é "\0\\ 😀'
        first = await lease.commit(
            checkpoint(5, v=VisitorUpdate(b"\0\xff", 17), w=VisitorUpdate(b"w", 18))
        )
        visitors = {"w": VisitorUpdate(b"idle", None), odd: VisitorUpdate(b"odd", 1706693400123)}
        second = await lease.commit(checkpoint(9, **visitors))

        assert second.after == first.delta_id
        assert await database.states(Topic.EVENTS, ["v", "w", odd]) == [b"\0\xff", b"idle", b"odd"]
        active = await database.redis.zrange(
            database.keys.active(PARTITION), 0, -1, withscores=True
        )
        assert dict(active) == {b"v": 17, odd.encode(): 1706693400123}
        expiry = await database.redis.ttl(database.keys.visitor_prefix(Topic.EVENTS) + "w")
        assert expiry == pytest.approx(VISITOR_TTL, abs=60)
        assert (await database.counts())["applied"] == 2
        assert (await leased(database, [PARTITION])).positions[PARTITION].offset == 9
        assert (await leased(database, [PARTITION], "remade")).positions[PARTITION].offset == 0

    with_database(site, work)


@pytest.mark.parametrize("cause", ["another owner", "sent twice", "a restart", "a recovery"])
def test_a_refused_commit_writes_nothing(site, cause):
    async def work(database):
        lease = await leased(database, [PARTITION])
        if cause == "another owner":
            await leased(database, [PARTITION])
        elif cause == "a restart":
            lease.fencing_token = "0123" * 10
            await database.redis.set(database.keys.fencing_token, lease.fencing_token)
        elif cause == "a recovery":
            await database.redis.append(database.keys.fencing_token, " token")
        else:
            twin = copy.copy(lease)
            twin._stored = dict(lease._stored)
            await twin.commit(checkpoint(0))
        before = await everything(database)

        with pytest.raises(ServiceError, match="refused"):
            await lease.commit(checkpoint(0, v=VisitorUpdate(b"state", 1)))
        assert await everything(database) == before

    with_database(site, work)


@pytest.mark.parametrize("claimed", [PARTITION, Partition(Topic.EVENTS, 4)])
def test_a_claim_just_after_the_check_stops_only_a_commit_to_its_partition(
    site, monkeypatch, claimed
):
    async def work(database):
        lease, exchange, claims = await leased(database, [PARTITION]), transaction._exchange, []

        async def claiming_once(connection, commands):
            if commands[0] == ("MULTI",) and not claims:
                claims.append(await leased(database, [claimed]))
            return await exchange(connection, commands)

        monkeypatch.setattr(transaction, "_exchange", claiming_once)
        with pytest.raises(ServiceError) if claimed == PARTITION else nullcontext():
            await lease.commit(checkpoint(0, v=VisitorUpdate(b"state", 1)))
        return await database.states(Topic.EVENTS, ["v"]), (await database.counts()).get("applied")

    assert with_database(site, work) == (
        ([None], None) if claimed == PARTITION else ([b"state"], 1)
    )


def test_a_commit_does_not_go_on_without_its_watch(site, monkeypatch):
    async def work(database):
        lease, exchange = await leased(database, [PARTITION]), transaction._exchange

        async def closing_after(connection, commands):
            replies = await exchange(connection, commands)
            await connection.abort()  # as a failover does
            return replies

        monkeypatch.setattr(transaction, "_exchange", closing_after)
        with pytest.raises(RedisConnectionError):
            await lease.commit(checkpoint(0, v=VisitorUpdate(b"state", 1)))
        assert await database.states(Topic.EVENTS, ["v"]) == [None]

    with_database(site, work)


def test_output_waits_in_the_outbox_until_kafka_has_it(site):
    class BrokenProducer:
        async def send(self, batches):
            raise ConnectionError

    async def work(database):
        lease = await leased(database, [PARTITION])
        await lease.commit(checkpoint(1))
        await lease.commit(checkpoint(2))
        with pytest.raises(ConnectionError):
            await publish(database, BrokenProducer(), [PARTITION], lease.fencing_token)
        assert await unsent(database, [PARTITION]) == 2
        async with producing(site) as producer:
            await publish(database, producer, [PARTITION], lease.fencing_token)
        assert await unsent(database, [PARTITION]) == 0

    with_database(site, work)
    sent = [(it.partition, it.value) for it in records(site, Topic.RECOMMENDATIONS)]
    assert sent == [(3, b"slate 1"), (3, b"slate 2")]


def test_a_newer_format_is_refused(site):
    with_database(site, lambda database: database.redis.set(database.keys.format, 3))
    with pytest.raises(FormatError, match="format 3"):
        with_database(site, everything)
