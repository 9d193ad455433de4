"""Removes for good what an erased visitor or a deleted site would leave behind."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from redis.exceptions import ResponseError

from trodden.models.errors import ServiceError
from trodden.streams.settings import Site
from trodden.streams.store.access import administering
from trodden.streams.store.database import Database, connected
from trodden.streams.store.erasures import ERASURES
from trodden.streams.store.locks import exclusively
from trodden.streams.store.outbox import unsent
from trodden.streams.store.positions import lag
from trodden.streams.store.presence import running_workers
from trodden.streams.store.reading import changes
from trodden.streams.store.topics import Topic, survey

_ERASING = 4  # seconds, longer than a request to erase may take
_SHORTEST_REST = 60  # seconds between two rewrites
_REST = 50  # times as long as the last one took, so that a large Redis is not always at it
_POLL = 0.2  # seconds

_log = logging.getLogger(__name__)


async def keep_purging(database: Database) -> None:
    """Redis's append-only file keeps a deleted key until it is rewritten, so ask for that."""
    purged = database.key("purged")  # the offset of the first erasure that the file may predate
    start = end = int(await database.redis.get(purged) or 0)
    async with aclosing(changes(database.site, ERASURES, start)) as batches:
        async for records in batches:
            if records:
                end = records[-1].offset + 1
            elif end != start:
                await _workers_have_erased(database)
                began = time.monotonic()
                await _rewrite_append_only_file(database)
                await database.redis.set(purged, start := end)
                await asyncio.sleep(max(_SHORTEST_REST, _REST * (time.monotonic() - began)))


async def _workers_have_erased(database: Database) -> None:
    """Their commits name the visitor too, so the rewrite must come after those."""
    await asyncio.sleep(_ERASING)
    topics = await asyncio.to_thread(survey, database.site)
    while any((await lag(database, topics.topic_ids, topics.ends)).values()):
        await asyncio.sleep(_POLL)
    for _ in range(int(_ERASING / _POLL)):  # on a busy site, the outboxes are never empty
        if not await unsent(database, topics.ends):
            break
        await asyncio.sleep(_POLL)


async def _rewrite_append_only_file(database: Database) -> None:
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


@asynccontextmanager
async def stopped(site: Site) -> AsyncIterator[Database]:
    """Refuse a site that is running, and keep any role that starts meanwhile waiting."""
    async with (
        connected(site) as database,
        exclusively(database, "rebuild", wait=True),
        exclusively(database, "watch", wait=False) as unwatched,
    ):
        if not unwatched or await running_workers(database):
            raise ServiceError(f"The site {site.name} is running. Stop its roles first.")
        yield database


async def delete_site(site: Site) -> bool:
    """Return whether there was one. Its erasures stay, or a restore would undo them."""
    async with stopped(site) as database:
        found = await asyncio.to_thread(_delete_topics, site)
        locks = database.key("lock", "").encode()
        async for names in database.pages_of("*"):
            if doomed := [name for name in names if not name.startswith(locks)]:
                found |= bool(await database.redis.unlink(*doomed))
        if found:
            await _rewrite_append_only_file(database)
    return found


def _delete_topics(site: Site) -> bool:
    names = {topic.of(site) for topic in Topic if topic is not Topic.ERASURES}
    with administering(site) as admin:
        if present := names.intersection(admin.list_topics()):
            admin.delete_topics(list(present))
        while names.intersection(admin.list_topics()):  # the brokers hear of it a moment later
            time.sleep(_POLL)
    return bool(present)
