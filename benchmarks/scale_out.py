"""Usefulness with 1, 2 and 4 workers, and what an event costs a follower and Redis.

    uv run python -m benchmarks.scale_out FOLDER...

Each folder has `events.csv.gz` and perhaps `items.csv`. Simulated news is always replayed too.
"""

import asyncio
import csv
import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
from msgspec.structs import replace
from redis import Redis

from benchmarks.logs import view_record
from benchmarks.sites import DAILY, VIEWS, visits
from benchmarks.speed.draining import send_live
from trodden.models.evaluation.shop import SimulatedShop
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.event import Event
from trodden.models.recommend.weights import CHOICE_TERMS, ONE, TO_SQUARES, VALUE_START
from trodden.streams.admin.status import read_status
from trodden.streams.config.site import Site
from trodden.streams.local.children import Child, Children
from trodden.streams.local.servers import start_servers, wait_for
from trodden.streams.local.stack import TRODDEN
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.store.kafka.producer import addressed_home
from trodden.streams.store.kafka.topics import Topic, ensure_topics, partitions_of
from trodden.streams.store.redis.database import connected
from trodden.streams.store.redis.keys import RedisKeys
from trodden.streams.store.redis.outbox import add_to_inbox, remove_from_inbox
from trodden.streams.store.replica import BrokenChainError, Replica, load_replica

CROWD, VIEWS_EACH = 20_000, 5
GATHERED = 16  # states in one read by a busy web role
SENT_TOGETHER = 250  # views that it sends to Kafka at once, at 5,000 requests a second

_numbers = count()


@contextmanager
def working(children, site, workers):
    """Yield once every worker has its share of the partitions."""
    ensure_topics(site)
    names = [f"worker {number}" for number in range(workers)]
    for name in names:
        children.start(Child(name, [*TRODDEN, "worker"], os.environ | site.environment()))
    with Redis.from_url(site.redis) as redis:
        partitions = list(map(str, partitions_of(site, Topic.REPLAY)))

        def shared_evenly():
            owners = redis.hmget(RedisKeys(site.name).owners, partitions)
            return all(it and owners.count(it) == len(partitions) // workers for it in owners)

        wait_for(children, shared_evenly)
        yield redis
        children.stop(*names)
        redis.flushall()


async def follow(site):
    """The CPU-seconds that applying all the deltas takes, and the model that results."""
    async with connected(site) as database:
        replica = Replica(database, LearnerConfig(), None)
        began = time.process_time()
        try:
            await replica.catch_up()
            spent = time.process_time() - began
        except BrokenChainError:  # the workers' snapshots have trimmed the first deltas
            spent = np.nan
        return spent, (await load_replica(database)).model


def replay(children, site, workers, arguments):
    with working(children, site, workers):
        command, environment = [*TRODDEN, "replay", *arguments, "--json"], site.environment()
        done = subprocess.run(command, env=os.environ | environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        report, (spent, model) = json.loads(done.stdout), asyncio.run(follow(site))
    weights, first = np.abs(model.tables.weights) / ONE, CHOICE_TERMS.cmac
    largest = weights[first : first + TO_SQUARES].max(), weights[VALUE_START:first:2].max()
    return report["usefulness"], *largest, 1e6 * spent / report["events"]


def write_news(path):
    with path.open("w", newline="") as file:
        rows = (row[1:] for row in islice(visits(daily=DAILY), VIEWS))
        csv.writer(file).writerows([["visitor_id", "item_id", "timestamp"]])
        csv.writer(file).writerows((who, item, 1_700_000_000_000 + at) for who, item, at in rows)
    return path


def redis_cost(children, site):
    """Live views at their dearest: no batch has two of one visitor, so each moves a whole state."""
    ids, now = [f"anon-{uuid4().hex}" for _ in range(CROWD)], milliseconds_now()
    views = zip(ids * VIEWS_EACH, SimulatedShop(per_shelf=250).log(), strict=False)
    events = [Event(uuid4().hex, who, view.item_id, now, now) for who, view in views]
    asyncio.run(send_live(site, events))

    def used():
        with Redis.from_url(site.redis) as redis:
            found = redis.info()
        return np.array(
            [found["used_cpu_user"] + found["used_cpu_sys"], found["total_net_input_bytes"]]
        )

    def drained():
        time.sleep(1)
        status = asyncio.run(read_status(site))
        return status.applied == len(events) and not status.unsent

    async def serve():
        async with connected(site) as database:
            entry_ids = []
            for start in range(0, CROWD, GATHERED):
                await database.live_and_replayed(ids[start : start + GATHERED])
                views = map(view_record, events[start : start + GATHERED])
                batches = addressed_home(database.site, Topic.EVENTS, views)
                entry_ids.append(await add_to_inbox(database, batches))
                if len(entry_ids) * GATHERED >= SENT_TOGETHER:
                    await remove_from_inbox(database, entry_ids)
                    entry_ids.clear()

    before = used()
    with working(children, site, 1):
        wait_for(children, drained)
        learned = used()
        asyncio.run(follow(site))
        followed = used()
        asyncio.run(serve())
        served = used()
    seconds, written = (learned - before) / len(events)
    print(f"Redis, an event: {1e6 * seconds:.1f} µs and {written:,.0f} bytes written to learn,")
    print(f"  {1e6 * (followed - learned)[0] / len(events) / 2:.2f} µs for each follower,")
    print(f"  {1e6 * (served - followed)[0] / CROWD:.1f} µs to serve")


def main(*folders):
    with TemporaryDirectory() as home, closing(Children()) as children:
        servers = start_servers(children, Path(home), Site("", "", ""))
        logs = {"news": [write_news(Path(home, "news.csv"))]}
        for folder in map(Path, folders):
            catalogue = ["--catalog", folder / "items.csv"] * (folder / "items.csv").exists()
            logs[folder.name] = [folder / "events.csv.gz", *catalogue]
        print("log, workers, usefulness, change, largest choice and value weight, µs to follow")
        for name, arguments in logs.items():
            alone = None
            for workers in 1, 2, 4:
                site = replace(servers, name=f"site-{next(_numbers)}")
                usefulness, *others = replay(children, site, workers, arguments)
                alone = alone or usefulness
                figures = " ".join(f"{it:5.1f}" for it in others)
                change = f"{usefulness / alone - 1:+6.1%}"
                print(f"{name:18} {workers} {usefulness:.4f} {change} {figures}", flush=True)
        redis_cost(children, replace(servers, name="crowd"))


if __name__ == "__main__":
    main(*sys.argv[1:])
