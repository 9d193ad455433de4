"""Takes snapshots of the model, so that the stream of deltas in Redis stays short."""

import asyncio
import time

import msgspec

from trodden.streams.store.kafka.snapshots import SNAPSHOTS, Snapshot, order_of, write_snapshot
from trodden.streams.store.kafka.topics import CATALOG, LOAD_PACE, delete_before
from trodden.streams.store.redis.checkpoint import Position
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.locks import exclusively
from trodden.streams.store.redis.outbox import oldest_unsent
from trodden.streams.store.replica import load_replica

BACKLOG_BYTES = 32 << 20  # of deltas, after which the jobs role takes a snapshot
BACKLOG_CAP = 4 * BACKLOG_BYTES  # after which a worker does, for each CAP_ITEMS items begun
CAP_ITEMS = 150_000

_INTERVAL = 600  # seconds, if there is any new delta
_REST = 10  # times the CPU time of a snapshot, so that a large model's do not take a whole core
_TIMEOUT = 10  # seconds


async def take_snapshot(database: Database) -> None:
    """Write a snapshot, unless another process is at it; keep it and the one that it grew from."""
    site, keys = database.site, database.keys
    async with exclusively(database, "snapshot", wait=False) as alone:
        if not alone:
            return
        replica = await load_replica(database)
        snapshot = await replica.snapshot(used_up=True)
        if not (snapshot and await _is_published(database, snapshot)):
            return
        backlog = int(snapshot.counts.pop("backlog", 0))
        await database.reach_disk()  # a snapshot must never be ahead of Redis
        await write_snapshot(site, snapshot)
        await database.even_if_full(("HINCRBY", keys.counts, "backlog", -backlog))
        if replica.base:
            offset, delta_id = replica.base
            await database.redis.xtrim(keys.deltas, minid=delta_id, approximate=False)
            await asyncio.to_thread(delete_before, site, SNAPSHOTS, offset)


async def _is_published(database: Database, snapshot: Snapshot) -> bool:
    """Wait a while for Kafka to have all its output, since a rebuild would send none of that."""
    deadline, last = time.monotonic() + _TIMEOUT, order_of(snapshot.delta_id)
    while any(order_of(it) <= last for it in await oldest_unsent(database, snapshot.positions)):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True


async def _catalogue_offset(database: Database) -> int:
    stored = await database.redis.hget(database.keys.positions, str(CATALOG))
    return msgspec.json.decode(stored, type=Position).offset if stored else 0


async def keep_snapshots(database: Database) -> None:
    due, offset = time.monotonic() + _INTERVAL, await _catalogue_offset(database)
    while True:
        before, offset = offset, await _catalogue_offset(database)
        loading = offset - before > LOAD_PACE  # which would soon outdate a snapshot
        backlog = 0 if loading else (await database.counts()).get("backlog", 0)
        is_full = await database.is_full() and await database.redis.xlen(database.keys.deltas) > 1
        if is_full or backlog > (0 if time.monotonic() > due else BACKLOG_BYTES):
            began = time.process_time()
            await take_snapshot(database)
            due = time.monotonic() + _INTERVAL
            await asyncio.sleep(_TIMEOUT if is_full else _REST * (time.process_time() - began))
        await asyncio.sleep(1)
