"""Has Redis rewrite its append-only file, which would otherwise keep erased visitors."""

import asyncio
import logging
import time
from contextlib import aclosing

from redis.exceptions import ResponseError

from trodden.models.errors import ServiceError
from trodden.streams.store.kafka.consumer import changes
from trodden.streams.store.kafka.erasures import ERASURES
from trodden.streams.store.kafka.topics import fetch_offsets
from trodden.streams.store.redis.checkpoint import lag
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.outbox import unsent

_ERASING = 4  # seconds, longer than a request to erase may take
_SHORTEST_REST = 60  # seconds between two rewrites
_REST = 50  # times as long as the last one took, so that a large Redis is not always at it
_POLL = 0.2  # seconds

_log = logging.getLogger(__name__)


async def keep_purging(database: Database) -> None:
    """Redis's append-only file keeps a deleted key until it is rewritten, so ask for that."""
    purged = database.keys.purged
    start = end = int(await database.redis.get(purged) or 0)
    async with aclosing(changes(database.site, ERASURES, start)) as batches:
        async for records in batches:
            if records:
                end = records[-1].offset + 1
            elif end != start:
                await _workers_have_erased(database)
                began = time.monotonic()
                await rewrite_append_only_file(database)
                await database.redis.set(purged, start := end)
                await asyncio.sleep(max(_SHORTEST_REST, _REST * (time.monotonic() - began)))


async def _workers_have_erased(database: Database) -> None:
    """Their commits name the visitor too, so the rewrite must come after those."""
    await asyncio.sleep(_ERASING)
    topics = await asyncio.to_thread(fetch_offsets, database.site)
    while any((await lag(database, topics.topic_ids, topics.ends)).values()):
        await asyncio.sleep(_POLL)
    for _ in range(int(_ERASING / _POLL)):  # on a busy site, the outboxes are never empty
        if not await unsent(database, topics.ends):
            break
        await asyncio.sleep(_POLL)


async def rewrite_append_only_file(database: Database) -> None:
    async def once_idle() -> dict[str, object]:
        while True:
            about = await database.redis.info("persistence")
            if not (about.get("aof_rewrite_in_progress") or about.get("aof_rewrite_scheduled")):
                return dict(about)
            await asyncio.sleep(_POLL)

    if not (await once_idle()).get("aof_enabled"):
        return
    try:
        await database.redis.bgrewriteaof()
    except ResponseError as error:
        if "in progress" in str(error):  # which has begun since the look above, so it will do
            await once_idle()
        else:
            _log.warning("Redis's append-only file keeps what was deleted. BGREWRITEAOF: %s", error)
            return
    if (await once_idle()).get("aof_last_bgrewrite_status") != "ok":
        raise ServiceError("Redis could not rewrite its append-only file. Its log says why.")
