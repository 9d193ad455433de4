"""Made 1.home.tar.xz and 1.home.json, which are never made again. It runs on the release's code:

    git worktree add ../release b567908 && cd ../release && uv sync && uv pip install libfaketime
    LD_PRELOAD=$(find "$PWD/.venv" -name libfaketime.so.1) FAKETIME=-1000d NO_FAKE_STAT=1 \\
        FAKETIME_DONT_FAKE_MONOTONIC=1 FAKETIME_FORCE_MONOTONIC_FIX=0 PYTHONPATH=. \\
        .venv/bin/python -P "$OLDPWD/tests/streams/formats/make_home_1.py"

The clock is set back, though not before March 2024, the date of the first day's events. So every
timeout has passed on the first day that the test runs, as it will have on any later one.
"""

import json
import os
import random
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from redis import Redis
from streams.events import Choice, LoggedView, Recommended, milliseconds_now
from streams.files.secret import visitor_key
from streams.keys import read_keys
from streams.settings import Site
from streams.store.inbox import deposit
from streams.store.outbox import waiting
from streams.store.parcels import addressed_home
from streams.store.topics import Topic, lanes_of

from models.recommend.visitor import unpack
from streams.jobs.snapshot import take_snapshot
from streams.local.children import Child, Children
from streams.local.servers import start_servers
from streams.store.replica import load_replica
from tests.streams.formats import make
from tests.streams.running import (
    environment,
    event,
    eventually,
    settled,
    start_role,
    status,
    values,
    with_database,
)

FOLDER = Path(__file__).parent
NEVER_PUBLISHING = """
import asyncio, runpy, streams.agents.worker as worker
worker.Worker.publish = lambda _: asyncio.Event().wait()
runpy.run_module("streams.cli", run_name="__main__")
"""


def first_day(children, home, folder):
    """What the backup has, and a snapshot of it."""
    site = start_servers(children, home, Site("trodden", "", ""))
    for role in "worker", "jobs":
        start_role(children, site, role)
    make.furnish(site, make.serving(children, site), folder)
    with_database(site, take_snapshot)
    children.stop("worker", "jobs", "serve")


def second_day(children, home, folder):
    """The first day's visitors are idle. Each role stops with work left to do."""
    site, pick = start_servers(children, home, Site("trodden", "", "")), random.Random(1).sample
    for role in "worker", "jobs":
        start_role(children, site, role)
    web = make.serving(children, site)

    def post(path, body):
        return web.post(f"/v1/{path}", json=body).raise_for_status()

    post("items", [{"item_id": "sold-out", "title": "Tent pegs", "in_stock": False}])
    post("items", [{"item_id": "withdrawn", "title": "Tent poles"}])
    for number in range(480):  # the shift detector's fourth block of 500 views is nearly full
        post("events", [event(f"w{number}", it) for it in pick(make.ITEMS[:5], 4)])
    web.delete("/v1/items/withdrawn").raise_for_status()
    post("search", {"visitor_id": "shopper", "filters": {"colour": "red"}})
    applied = settled(site).applied
    eventually(lambda: make.live_totals(site)["views"] == 66 + 4 * 480)
    children.stop("worker", "jobs")

    command = [sys.executable, "-c", NEVER_PUBLISHING, "worker"]
    children.start(Child("worker", command, environment(**site.environment())))
    post("events", [event("bob", it) for it in ("tent", "stove", "boots")])
    eventually(lambda: status(site).applied == applied + 3)
    children.stop("worker")

    post("events", [event("bob", "boots"), event("bob", "lamp"), event("v1", "pump")])
    post("events", event("shopper", "", type="add_to_cart"))
    served = Choice([Recommended("pump", 0.5)], explored=False, probability=1)
    view = LoggedView(
        id="served", visitor_id="eve", item_id="tent", timestamp=milliseconds_now(), served=served
    )
    with_database(site, lambda database: deposit(database, addressed_home(Topic.EVENTS, [view])))

    keep_for_ever(site)
    describe(site, web, folder)
    children.stop("serve")


def keep_for_ever(site):
    lasting = {"retention.ms": "-1"}
    with closing(KafkaAdminClient(bootstrap_servers=site.kafka)) as admin:
        admin.alter_configs([ConfigResource("topic", it.of(site), lasting) for it in Topic])
    with Redis.from_url(site.redis) as redis:
        assert not redis.keys("*:lock:*")
        for name in redis.scan_iter():
            redis.persist(name)
        redis.bgrewriteaof()  # or its file would still have the expiries
        eventually(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])


def describe(site, web, folder):
    """What the release itself reads there."""
    make.ITEMS += ["sold-out", "withdrawn"]
    make.VISITORS += ["bob", "shopper", "v1", "w0"]
    asking = {"id": "look-up", "item_id": "tent", "recent": ["lamp", "stove"]}
    slate = web.post("/v1/recommend", json=asking).json()
    outbox = with_database(site, lambda database: waiting(database, lanes_of(Topic.EVENTS)))
    found = {
        "answers": make.answers_of(site, web),
        "scores": {it["item_id"]: it["score"] for it in slate["items"]},
        "publishable_key": read_keys().publishable,
        "visitor_key": visitor_key().hex(),
        "published": len(values(site, Topic.RECOMMENDATIONS)),
        "unsent": [value.decode() for records in outbox.values() for _, value, _ in records],
    }
    (FOLDER / "1.home.json").write_text(json.dumps(found, indent=1) + "\n")
    with Redis.from_url(site.redis) as redis:
        visitors = unpack(redis.mget(sorted(redis.keys("*:visitor:*"))))
    tables = with_database(site, load_replica).model.arrays()
    np.savez(folder / "arrays.npz", visitors=visitors, **tables)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    with TemporaryDirectory() as temporary:
        folder, home = Path(temporary), Path(temporary, "home")
        home.mkdir()
        os.environ["TRODDEN_HOME"] = str(home)
        for day in first_day, second_day:
            with closing(Children()) as children:
                day(children, home, folder)
            os.environ["FAKETIME"] = f"{int(os.environ['FAKETIME'].rstrip('d')) + 1}d"
        with tarfile.open(FOLDER / "1.home.tar.xz", "w:xz") as archive:
            archive.add(folder / "arrays.npz", "arrays.npz", filter=anonymous)
            logs = set(home.glob("*.log"))  # which name this machine's paths
            for path in sorted(set(home.iterdir()) - logs):
                archive.add(path, path.relative_to(folder), filter=anonymous)


if __name__ == "__main__":
    main()
