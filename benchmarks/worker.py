"""Events per CPU-second of one worker and of an ordinary Faust agent, draining a filled topic.

    uv run python benchmarks/worker.py [EVENTS [CATALOG]]

Without files it uses the simulated shop. The clock is the CPU time of the whole process, all its
threads, from its first slates in the recommendations topic to its last.
"""

import asyncio
import os
import sys
import time
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from msgspec.structs import replace

from models.evaluation.shop import Shop
from models.ontology.records import Recipe
from streams.events import as_record
from streams.files.catalog import read_catalog
from streams.files.log import read_log
from streams.items import Item
from streams.jobs.feeding import feeding
from streams.local.children import Child, Children
from streams.local.servers import start_servers
from streams.settings import Site
from streams.store.parcels import addressed_home
from streams.store.topics import Topic, end_offsets, lanes_of

ROUNDS = 3
SIMULATED_EVENTS = 300_000
ORDINARY_EVENTS = 20_000  # its cost per event is steady long before that
SENT_AT_ONCE = 2000


def workload(events_file=None, catalog_file=None):
    if events_file is None:
        shop = Shop(per_shelf=250)
        items = [Item(it.item_id, it.title, it.categories) for it in shop.products.values()]
        return list(islice(shop.log(), SIMULATED_EVENTS)), items
    events = list(chain.from_iterable(read_log(Path(events_file)).batches()))
    return events, read_catalog(Path(catalog_file)).items if catalog_file else []


async def fill(site, events, items):
    async with feeding(site) as feed:
        await feed.send_catalog(items, Recipe())
        for start in range(0, len(events), SENT_AT_ONCE):
            chunk = map(as_record, events[start : start + SENT_AT_ONCE])
            await feed.send(addressed_home(Topic.EVENTS, chunk))


def drain(children, site, command, events, items):
    """Return events per CPU-second and per second."""
    asyncio.run(fill(site, events, items))
    views = sum(bool(event.item_id) for event in events)
    child = children.start(Child("agent", command, os.environ | site.environment()))
    process, samples, slates = psutil.Process(child.pid), [], 0
    while slates < views:
        assert child.poll() is None, "the agent died"
        time.sleep(0.2)
        slates = sum(end_offsets(site, lanes_of(Topic.RECOMMENDATIONS)).values())
        if slates:
            samples.append((slates, sum(process.cpu_times()[:2]), time.monotonic()))
    children.stop("agent")
    done, cpu, wall = (last - first for first, last in zip(samples[0], samples[-1], strict=True))
    return done / cpu, done / wall


def main():
    events, items = workload(*sys.argv[1:])
    ratios = []
    with TemporaryDirectory() as home, closing(Children()) as children:
        servers = start_servers(children, Path(home), Site("benchmark", "", ""))
        for number in range(ROUNDS):
            site = replace(servers, name=f"ordinary-{number}")
            script = Path(__file__).with_name("ordinary_agent.py")
            command = [sys.executable, script, site.name, site.kafka, site.redis, home]
            ordinary = drain(children, site, command, events[:ORDINARY_EVENTS], [])
            site = replace(servers, name=f"trodden-{number}")
            command = [sys.executable, "-m", "streams.cli", "worker"]
            trodden = drain(children, site, command, events, items)
            ratios.append(trodden[0] / ordinary[0])
            for name, (per_cpu, per_wall) in ("ordinary agent", ordinary), ("Trodden", trodden):
                print(f"{name:15} {per_cpu:8,.0f} events/CPU-s {per_wall:8,.0f} events/s")
    each = ", ".join(f"{ratio:.1f}" for ratio in ratios)
    print(f"Ratio per CPU-second: median {median(ratios):.1f} ({each})")


if __name__ == "__main__":
    main()
