import copy
from collections import Counter

import pytest

from tests.streams.running import claimed, records, with_database
from trodden.models.errors import FormatError, ServiceError
from trodden.models.recommend.step import Updated
from trodden.streams.store.ledger import VISITOR_MEMORY, Change, LaneChange
from trodden.streams.store.outbox import publish, unsent
from trodden.streams.store.parcels import sending
from trodden.streams.store.positions import Position
from trodden.streams.store.topics import Lane, Topic

LANE, OUTPUT = Lane(Topic.EVENTS, 3), Lane(Topic.RECOMMENDATIONS, 3)


def change(offset, **visitors):
    lane = LaneChange(Position("id", offset), visitors)
    lane.parcels[OUTPUT].append((b"v", b"slate %d" % offset, ()))
    return Change({LANE: lane}, counts=Counter(applied=1))


async def everything(database):
    keys = await database.redis.keys(database.key("*"))
    return {key: await database.redis.dump(key) for key in keys}


def test_a_commit_stores_visitors_offsets_and_counts(site):
    async def work(database):
        claim, odd = await claimed(database, [LANE]), 'é "\0\\ 😀'
        first = await claim.commit(change(5, v=Updated(b"\0\xff", 17), w=Updated(b"w", 18)))
        visitors = {"w": Updated(b"idle", None), odd: Updated(b"odd", 1706693400123)}
        second = await claim.commit(change(9, **visitors))

        assert second.after == first.lesson_id
        assert await database.states(Topic.EVENTS, ["v", "w", odd]) == [b"\0\xff", b"idle", b"odd"]
        active = await database.redis.zrange(database.active(LANE), 0, -1, withscores=True)
        assert dict(active) == {b"v": 17, odd.encode(): 1706693400123}
        expiry = await database.redis.ttl(database.visitor_prefix(Topic.EVENTS) + "w")
        assert expiry == pytest.approx(VISITOR_MEMORY, abs=60)
        assert (await database.counts())["applied"] == 2
        assert (await claimed(database, [LANE])).positions[LANE].offset == 9
        assert (await claimed(database, [LANE], "remade")).positions[LANE].offset == 0

    with_database(site, work)


@pytest.mark.parametrize("cause", ["another owner", "sent twice", "a restart", "a rebuild"])
def test_a_refused_commit_writes_nothing(site, cause):
    async def work(database):
        claim = await claimed(database, [LANE])
        if cause == "another owner":
            await claimed(database, [LANE])
        elif cause == "a restart":
            claim.warrant = "0123" * 10
            await database.redis.set(database.key("vetted"), claim.warrant)
        elif cause == "a rebuild":
            await database.redis.append(database.key("vetted"), " token")
        else:
            twin = copy.copy(claim)
            twin._stored = dict(claim._stored)
            await twin.commit(change(0))
        before = await everything(database)

        with pytest.raises(ServiceError, match="refused"):
            await claim.commit(change(0, v=Updated(b"state", 1)))
        assert await everything(database) == before

    with_database(site, work)


def test_output_waits_in_the_outbox_until_kafka_has_it(site):
    class BrokenSender:
        async def send(self, parcels):
            raise ConnectionError

    async def work(database):
        claim = await claimed(database, [LANE])
        await claim.commit(change(1))
        await claim.commit(change(2))
        with pytest.raises(ConnectionError):
            await publish(database, BrokenSender(), [LANE], claim.warrant)
        assert await unsent(database, [LANE]) == 2
        async with sending(site) as sender:
            await publish(database, sender, [LANE], claim.warrant)
        assert await unsent(database, [LANE]) == 0

    with_database(site, work)
    sent = [(it.partition, it.value) for it in records(site, Topic.RECOMMENDATIONS)]
    assert sent == [(3, b"slate 1"), (3, b"slate 2")]


def test_a_newer_format_is_refused(site):
    with_database(site, lambda database: database.redis.set(database.key("format"), 2))
    with pytest.raises(FormatError, match="format 2"):
        with_database(site, everything)
