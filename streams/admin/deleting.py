"""Deletes a site, and makes sure first that none of its roles is running."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from trodden.models.errors import ServiceError
from trodden.streams.config.site import Site
from trodden.streams.jobs.purging import rewrite_append_only_file
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.locks import exclusively
from trodden.streams.store.redis.presence import running_workers

_POLL = 0.2  # seconds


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
        locks = database.keys.lock("").encode()
        async for names in database.pages_of():
            if doomed := [name for name in names if not name.startswith(locks)]:
                found |= bool(await database.redis.unlink(*doomed))
        if found:
            await rewrite_append_only_file(database)
    return found


def _delete_topics(site: Site) -> bool:
    names = {topic.of(site) for topic in Topic if topic is not Topic.ERASURES}
    with administering(site) as admin:
        if present := names.intersection(admin.list_topics()):
            admin.delete_topics(list(present))
        while names.intersection(admin.list_topics()):  # the brokers hear of it a moment later
            time.sleep(_POLL)
    return bool(present)
