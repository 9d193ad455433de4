"""Takes snapshots of the model, so that the stream of lessons in Redis stays short."""

import asyncio
import time

from streams.store.database import Database
from streams.store.locks import exclusively
from streams.store.replica import load_replica
from streams.store.snapshots import SNAPSHOTS, kept_snapshots, write_snapshot
from streams.store.topics import delete_before

BACKLOG_BYTES = 32 << 20  # of lessons, after which the jobs role takes a snapshot
BACKLOG_CAP = 4 * BACKLOG_BYTES  # after which a worker does

_INTERVAL = 600  # seconds, if there is any new lesson


async def take_snapshot(database: Database) -> None:
    """Write a snapshot, unless another process is at it; keep it and the one before."""
    site, redis = database.site, database.redis
    async with exclusively(database, "snapshot", wait=False) as alone:
        if not alone:
            return
        backlog = (await database.counts()).get("backlog", 0)
        replica = await load_replica(database)
        await database.reach_disk()  # a snapshot must never be ahead of Redis
        await write_snapshot(site, replica.snapshot())
        await redis.hincrby(database.key("counts"), "backlog", -backlog)
        kept = await kept_snapshots(site)
        if len(kept) > 1:
            await redis.xtrim(database.key("lessons"), minid=kept[1].lesson_id, approximate=False)
            await asyncio.to_thread(delete_before, site, SNAPSHOTS, kept[1].offset)


async def keep_snapshots(database: Database) -> None:
    due = time.monotonic() + _INTERVAL
    while True:
        backlog = (await database.counts()).get("backlog", 0)
        if backlog > (0 if time.monotonic() > due else BACKLOG_BYTES):
            await take_snapshot(database)
            due = time.monotonic() + _INTERVAL
        await asyncio.sleep(1)
