"""What a visitor costs Redis, by its own account. With `-n 0 -s` it prints the figures."""

import asyncio
from random import Random

import pytest
from msgspec.structs import replace

from tests.models.learning import learned, view
from tests.streams.running import leased
from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT
from trodden.models.recommend.visitor.storage import VisitorUpdate
from trodden.streams.local.servers import start_servers
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis.checkpoint import Checkpoint, PartitionCheckpoint, Position
from trodden.streams.store.redis.database import connected

PARTITION = Partition(Topic.EVENTS, 0)
VISITORS = 17_000  # just past a doubling of Redis's tables, where each key costs the most


@pytest.fixture
def site(site, children, tmp_path):
    """On a Redis of its own, where no other test's keys come and go."""
    return start_servers(children, tmp_path, replace(site, redis=""))


async def used_memory(site):
    async with connected(site) as database:  # a new connection, so no buffer of a commit counts
        return (await database.redis.info("memory"))["used_memory"]


async def store(site, visitor, hundreds):
    random = Random(0)
    async with connected(site) as database:
        lease = await leased(database, [PARTITION])
        for _ in range(hundreds):
            visitors = {f"anon-{random.randbytes(16).hex()}": visitor for _ in range(100)}
            await lease.commit(
                Checkpoint({PARTITION: PartitionCheckpoint(Position("id"), visitors)})
            )
        await database.redis.xtrim(database.keys.deltas, 0, approximate=False)


async def bytes_each(site, visitor):
    await store(site, visitor, 1)  # Redis allocates statistics for each command at its first use
    before = await used_memory(site)
    await store(site, visitor, 1 + VISITORS // 100)
    return (await used_memory(site) - before) / VISITORS


@pytest.mark.parametrize(
    ("views", "idle", "most"),
    [(8, True, 400), (300, True, 2300), (5, False, 2450), (80, False, 6600)],
)
def test_a_visitor_costs_redis_little(site, shop_model, products, views, idle, most):
    items = list(products)
    events = [view("v", item_id, served=items[-3:]) for item_id in items[:views]]
    events += [view("other", "a", 2 * SESSION_TIMEOUT)] * idle
    state = learned(events, shop_model)[0].states["v"]

    cost = asyncio.run(bytes_each(site, VisitorUpdate(state, None if idle else 1706693400123)))

    print(f"{views} views, idle {idle}: {len(state)} bytes cost {cost:.0f}")
    assert len(state) < cost <= most
