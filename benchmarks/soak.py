"""Runs the whole service under steady traffic, and fails unless all of its memory levels off.

    uv run python benchmarks/soak.py [MINUTES]

Redis rightly grows with each new visitor, so those who are stored come from two fixed crowds. The
live one is small enough for each to fill their memory of event ids in the first quarter. The
replayed one runs on a quick clock, so that its sessions time out and its visitors come back. Every
event, session and search has a new id, as has each visitor who gives no consent.
"""

import asyncio
import os
import sys
import time
from collections import Counter, defaultdict
from itertools import count
from random import Random
from tempfile import TemporaryDirectory
from uuid import uuid4

import aiohttp
import msgspec
import psutil

from benchmarks.logs import view_record
from trodden.models.evaluation.shop import Shop
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.event import Event
from trodden.streams.admin.loading import loading
from trodden.streams.admin.status import read_status
from trodden.streams.config.settings import Settings
from trodden.streams.local.ports import free_ports
from trodden.streams.local.stack import running
from trodden.streams.schemas.items import Item
from trodden.streams.store.kafka.producer import addressed_home
from trodden.streams.store.kafka.topics import Topic

LIVE_RATE, LIVE_CROWD = 100, 100  # requests a second, and visitors
REPLAY_RATE, REPLAY_CROWD = 200, 5000
QUICK = 1000  # milliseconds of the replay's clock between two events
TOLERANCE = 0.05  # of the last quarter's peak over the second's


async def paced(seconds):
    """Yield at this interval on average."""
    began = time.monotonic()
    for number in count(1):
        yield
        await asyncio.sleep(began + number * seconds - time.monotonic())


async def outcome(request):
    try:
        async with request as answer:
            await answer.read()
            return answer.status
    except aiohttp.ClientError:  # it closed an idle connection just as that was used again
        return "disconnected"


async def browse(http, who, shop, tally):
    random, views, session = Random(who), shop.log(), ""
    await asyncio.sleep(random.random())
    async for _ in paced(LIVE_CROWD / LIVE_RATE):
        urge, path = random.random(), "/v1/recommend"
        session = uuid4().hex if urge < 0.15 or not session else session
        body = {"visitor_id": who, "session_id": session, "item_id": next(views).item_id}
        if urge > 0.95:
            body |= {"visitor_id": uuid4().hex, "consent": False}
        elif urge > 0.9:
            path, body = "/v1/search", {"visitor_id": who, "session_id": session}
            body["filters"] = {"colour": random.choice(["Red", "Blue", "Green"])}
        tally[await outcome(http.post(path, json=body))] += 1


async def replay(loader, shop):
    numbers, views = count(), shop.log()

    def event():
        number = next(numbers)
        who, at = f"returning-{number // 5 % REPLAY_CROWD}", 1_700_000_000_000 + number * QUICK
        return view_record(Event(uuid4().hex, who, next(views).item_id, at, at))

    async for _ in paced(1):
        await loader.send(addressed_home(Topic.REPLAY, [event() for _ in range(REPLAY_RATE)]))


async def watch(http, tally):
    async for _ in paced(5):
        for path in "/metrics", "/dashboard/now?source=live&span=0":
            tally[await outcome(http.get(path))] += 1


def processes():
    found = {}
    for process in psutil.Process().children():
        words = process.cmdline()
        for name in {"serve", "jobs", "worker", "kafka.Kafka"} & set(words):
            found[f"{name} {process.pid}"] = process
        if process.name() == "redis-server":
            found[f"redis-server {process.pid}"] = process
    return found


async def soak(stack, seconds):
    """The peak of each kind of memory in each quarter of the time."""
    shop, tally, peaks = Shop(), Counter(), defaultdict(lambda: [0] * 4)
    key = {"Authorization": f"Bearer {os.environ['TRODDEN_ADMIN_KEY']}"}
    watched = processes()  # reading one that has died raises
    async with loading(stack.site) as loader, aiohttp.ClientSession(stack.url, headers=key) as http:
        items = msgspec.convert(list(shop.products.values()), list[Item], from_attributes=True)
        await loader.load_catalog(items, OntologyConfig())
        crowd = (browse(http, f"anon-{uuid4().hex}", shop, tally) for _ in range(LIVE_CROWD))
        traffic = asyncio.gather(*crowd, replay(loader, shop), watch(http, tally))
        began = time.monotonic()
        while (quarter := int(4 * (time.monotonic() - began) / seconds)) < 4:
            assert not traffic.done(), traffic.exception()
            assert not stack.children.dead()
            used = {name: process.memory_info().rss for name, process in watched.items()}
            used["Redis's used_memory"] = (await loader.database.redis.info())["used_memory"]
            for name, size in used.items():
                peaks[name][quarter] = max(peaks[name][quarter], size)
            await asyncio.sleep(0.25)
        traffic.cancel()
        await asyncio.gather(traffic, return_exceptions=True)
    status = await read_status(stack.site)
    print(f"{status.applied:,} events applied, lag {status.lag}, answers {dict(tally)}")
    return peaks


def main(minutes=20):
    os.environ["TRODDEN_ADMIN_KEY"] = uuid4().hex
    with (
        TemporaryDirectory() as home,
        running(Settings(home), "soak", *free_ports([0]), 2) as stack,
    ):
        peaks = asyncio.run(soak(stack, 60 * float(minutes)))
    print("Peak MB in each quarter, and the last over the second")
    for name, sizes in peaks.items():
        print(
            f"{name:22}", *(f"{it / 1e6:7.1f}" for it in sizes), f"{sizes[3] / sizes[1] - 1:+7.1%}"
        )
    if growing := [name for name, it in peaks.items() if it[3] > it[1] * (1 + TOLERANCE)]:
        sys.exit(f"Still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
