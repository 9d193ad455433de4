"""How long a click takes to reach another visitor's slate.

One visitor goes from a new item to another. The clock runs from before that click's request until
a second visitor, who asks about the first item again and again, is offered the other.
"""

import time
from random import Random

import numpy as np

from benchmarks.speed.figures import Figure
from benchmarks.speed.loads import in_background, recommend_bodies
from benchmarks.speed.service import timed, wait_for
from trodden.models.recommend.visitor.record import CANDIDATES

CLICKS = 200
RATE = 1000  # other requests a second on the busy site


def measure(bench):
    with bench.service() as service:
        service.up(bench.catalog)
        quiet = _waits(service, "quiet")
        with in_background(service.port, recommend_bodies(bench.log), RATE):
            busy = _waits(service, "busy")
    for site, waits in ("a quiet site", quiet), (f"{RATE:,} requests a second", busy):
        what = f"From a click to another visitor's slate, {site}"
        yield Figure(f"{what}, p50, ms", np.percentile(waits, 50))
        yield Figure(f"{what}, p99, ms", np.percentile(waits, 99), must=250, aim=50)


def _waits(service, name):
    pairs = [(f"{name}-from-{it}", f"{name}-to-{it}") for it in range(CLICKS)]
    # Each has a shelf and words of its own, and the targets are the older, so nothing links them.
    for items in reversed([*zip(*pairs, strict=True)]):
        service.ask("/v1/items", [{"item_id": it, "categories": it} for it in items])
    for first, _ in pairs:
        service.ask("/v1/recommend", {"visitor_id": first, "item_id": first})
    time.sleep(1)

    def offers(first, second):
        slate = service.ask("/v1/recommend", {"item_id": first, "limit": CANDIDATES})["items"]
        return any(it["item_id"] == second for it in slate)

    def click(first, second):
        service.ask("/v1/recommend", {"visitor_id": first, "item_id": second})
        wait_for(lambda: offers(first, second), pause=0.002, seconds=30)

    waits, random = [], Random(0)
    for pair in pairs:
        time.sleep(0.05 * random.random())  # or it would fall into step with the worker
        if not offers(*pair):
            waits.append(1000 * timed(click, *pair))
    assert len(waits) > CLICKS / 2
    return waits
