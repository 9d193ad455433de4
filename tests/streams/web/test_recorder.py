import asyncio
import json

import pytest
from redis import Redis

from tests.streams.running import records
from trodden.models.recommend.config import LearnerConfig
from trodden.streams.schemas.events import View
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.redis import outbox
from trodden.streams.store.redis.keys import RedisKeys
from trodden.streams.web.service import serving


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr("trodden.streams.web.service._REDIS_WAIT", 30)
    monkeypatch.setattr("trodden.streams.web.recorder.SERVER_TIMEOUT", 30)


def view(name):
    return View(id=name, visitor_id="v", item_id=name, timestamp=1)


def in_kafka(site):
    return [json.loads(it.value)["id"] for it in records(site, Topic.EVENTS)]


def with_service(site, work):
    async def run():
        async with serving(site, LearnerConfig()) as service:
            await work(service.recorder, service.database)

    asyncio.run(run())


def test_a_view_waits_in_redis_and_no_later_event_overtakes_it(site):
    async def work(recorder, database):
        assert await recorder.try_to_deposit([view("served")])
        await outbox.send_stranded(database)  # it is too young for that
        assert (in_kafka(site), await outbox.inbox_length(database)) == ([], 1)

        await recorder.record([view("reported")])
        assert in_kafka(site) == ["served", "reported"]
        await recorder.flush()
        assert await outbox.inbox_length(database) == 0
        assert await recorder.try_to_deposit([view("last")])

    with_service(site, work)
    assert in_kafka(site) == ["served", "reported", "last"]


def test_a_view_outlasts_its_web_role(site, monkeypatch):
    monkeypatch.setattr(outbox, "_STRANDED_AFTER", -1000)

    async def work(recorder, database):
        assert await recorder.try_to_deposit([view("a")])
        await outbox.send_stranded(database)
        assert (in_kafka(site), await outbox.inbox_length(database)) == (["a"], 0)

        await recorder.flush()
        assert in_kafka(site) == ["a", "a"]  # a repeat, since this web role is alive after all

    with_service(site, work)


@pytest.mark.parametrize(("stored_format", "is_plain"), [(1, True), (2, False)])
def test_many_views_are_compressed_unless_an_old_worker_may_read_them(
    site, monkeypatch, stored_format, is_plain
):
    names = [f"view {it}" for it in range(100)]
    with Redis.from_url(site.redis) as redis:
        redis.set(RedisKeys(site.name).format, stored_format)
    monkeypatch.setattr(outbox, "_STRANDED_AFTER", -5000)

    async def work(recorder, database):
        assert await recorder.try_to_deposit([*map(view, names)])
        [(_, fields)] = await database.redis.xrange(database.keys.inbox)
        assert (fields[b"parcels"].count(b'"visitor_id"') == len(names)) == is_plain
        await outbox.send_stranded(database)
        assert in_kafka(site) == names

    with_service(site, work)


def test_a_view_outlasts_redis(site):
    async def work(recorder, database):
        assert await recorder.try_to_deposit([view("a")])
        await database.redis.delete(database.keys.inbox)
        await recorder.flush()
        assert in_kafka(site) == ["a"]

    with_service(site, work)


def test_nothing_is_deposited_while_an_earlier_view_is_overdue(site):
    async def work(recorder, _):
        assert await recorder.try_to_deposit([view("overdue")])
        await asyncio.sleep(0.6)
        assert not await recorder.try_to_deposit([view("next")])
        await recorder.record([view("next")])
        assert in_kafka(site) == ["overdue", "next"]
        assert await recorder.try_to_deposit([view("later")])

    with_service(site, work)
