import json
import time
from collections import Counter

import pytest

from tests.models.learning import learned, view
from tests.streams.running import (
    answer_of,
    eventually,
    records,
    settled,
    start_role,
    status,
    with_database,
)
from trodden.models.recommend.visitor.storage import unpack
from trodden.streams.store.kafka.topics import Topic, partitions_of
from trodden.streams.store.replica import load_replica


def views_by_visitor(events):
    latest, views = {}, Counter()
    for event in events:
        views[event.visitor_id] += latest.get(event.visitor_id) != event.item_id
        latest[event.visitor_id] = event.item_id
    return views


def assert_applied_once(site, events):
    expected = views_by_visitor(events)

    async def stored(database):
        assert not await database.redis.exists(
            *map(database.keys.active, partitions_of(database.site, Topic.REPLAY))
        )
        states = await database.states(Topic.REPLAY, list(expected))
        return unpack(states)["views"].tolist(), (await load_replica(database)).model.tables.ticks[
            0
        ]

    assert settled(site).applied == len(events)
    [counted] = learned(events)[0].model.tables.ticks  # all views but a visitor's repeated steps
    assert with_database(site, stored) == (list(expected.values()), counted)
    slates = {record.value for record in records(site, Topic.RECOMMENDATIONS)}
    assert len({json.loads(slate)["slate_id"] for slate in slates}) == len(slates) == len(events)


def test_replay_agrees_with_evaluate_and_learns_a_file_once(
    site, children, events_file, catalog_file, shop_log, evaluated
):
    start_role(children, site, "worker")
    arguments = events_file, "--catalog", catalog_file

    first = answer_of("replay", *arguments, **site.environment())
    second = answer_of("replay", *arguments, **site.environment())

    offline, _ = evaluated
    assert (first["events"], first["rejected"]) == (len(shop_log), 0)
    assert first["scored"] == offline["scored"]
    expected = offline["methods"]["trodden"]["usefulness"]
    assert first["usefulness"] == pytest.approx(expected, rel=0.01)
    assert second == first | {"skipped": len(shop_log), "restore_point": None}
    assert_applied_once(site, shop_log)


def test_killing_the_worker_and_the_replay_loses_and_doubles_nothing(
    site, children, events_file, shop_log
):
    worker = start_role(children, site, "worker")
    # It is paced, or on a busy machine it may end between two looks.
    replay = start_role(children, site, "replay", events_file, "--speed", 200)
    eventually(lambda: status(site).applied > 5000)
    worker.kill()
    replay.kill()
    assert status(site).applied < len(shop_log)

    start_role(children, site, "worker", name="successor")
    report = answer_of("replay", events_file, **site.environment())

    assert 0 < report["skipped"] < len(shop_log)
    assert_applied_once(site, shop_log)


def test_speed_paces_events_by_their_times(site, children, write_events):
    start_role(children, site, "worker")
    now = int(time.time() * 1000)
    path = write_events([view("v", "a", now), view("v", "b", now + 60_000)])

    answer_of("replay", path, "--speed", 30, **site.environment())

    first, second = (it.timestamp for it in records(site, Topic.REPLAY) if it.key)
    assert second - first > 1000
