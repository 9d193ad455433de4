"""The connection to Redis, and the names of a site's keys in it."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError

from models.errors import ServiceError
from models.formats import check_format
from streams.settings import Site
from streams.store.topics import Lane, Topic

FORMAT = 1

_log = logging.getLogger(__name__)


class Database:
    def __init__(self, site: Site, redis: Redis) -> None:
        self.site = site
        self.redis: Any = redis  # its annotations cannot tell bytes from text
        self._warned = False

    def key(self, *parts: object) -> str:
        return ":".join(map(str, (self.site.name, *parts)))

    def visitor_prefix(self, topic: Topic) -> str:
        return self.key("visitor", topic, "")

    def merged(self, visitor_id: str) -> str:
        """A sorted set of the anonymous ids that have logged in as this visitor."""
        return self.key("merged", visitor_id)

    async def merged_into(self, visitor_id: str) -> list[str]:
        return [it.decode() for it in await self.redis.zrange(self.merged(visitor_id), 0, -1)]

    def active(self, lane: Lane) -> str:
        """A sorted set of the lane's visitors who have not timed out, by when they were heard."""
        return self.key("active", lane)

    def outbox(self, lane: Lane) -> str:
        """A stream of what the lane's commits produced and Kafka has not confirmed."""
        return self.key("outbox", lane)

    async def states(self, topic: Topic, visitor_ids: list[str]) -> list[bytes | None]:
        prefix = self.visitor_prefix(topic)
        return list(await self.redis.mget([prefix + visitor_id for visitor_id in visitor_ids]))

    async def counts(self) -> dict[str, int]:
        counts = await self.redis.hgetall(self.key("counts"))
        return {name.decode(): int(number) for name, number in counts.items()}

    async def reach_disk(self) -> None:
        """Return once every write so far is in Redis's append-only file."""
        # WAITAOF covers what its own connection wrote, and so all that came before that.
        pipeline = self.redis.pipeline(transaction=False).set(self.key("format"), FORMAT)
        _, waited = await pipeline.waitaof(1, 0, 0).execute(raise_on_error=False)
        if isinstance(waited, ResponseError) and not self._warned:
            self._warned = True
            _log.warning("Redis may lose commits. Run 7.2 or later with appendonly yes: %s", waited)


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@asynccontextmanager
async def connected(site: Site) -> AsyncIterator[Database]:
    try:
        # A command whose reply is lost may have run, so the client must not send it again.
        once = Retry(NoBackoff(), 0)
        redis = Redis.from_url(site.redis, retry=once, socket_timeout=10, protocol=2)
    except ValueError:
        raise ServiceError("TRODDEN_REDIS must be a URL such as redis://host:6379/0.") from None
    try:
        async with redis:
            database = Database(site, redis)
            check_format("Redis", int(await redis.get(database.key("format")) or FORMAT), FORMAT)
            yield database
    except RedisError as error:
        raise ServiceError(f"Cannot use Redis at {without_password(site.redis)}: {error}") from None
