"""The connection to Redis, and the guarantees that it gives about writes."""

import logging
import re
import ssl
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import msgspec
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, RedisError, ResponseError
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import TimeoutError as RedisTimeoutError

from trodden.models.errors import ServiceError
from trodden.models.formats import check_format
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.topics import SOURCES, Topic
from trodden.streams.store.outages import UnreachableError
from trodden.streams.store.redis.counts import from_fields
from trodden.streams.store.redis.failover import Primary, ReplacedError, ReplicaError, following
from trodden.streams.store.redis.keys import RedisKeys

FORMAT = 2
SCAN_PAGE = 1000  # keys

States: TypeAlias = list[bytes | None]

_FSYNC_WAIT = 3000  # milliseconds, after which Redis is asked whether it syncs at all
_FSYNC_RECHECK = 60  # seconds for which its answer is believed

Command: TypeAlias = tuple[object, ...]

_log = logging.getLogger(__name__)


@cache
def script(name: str) -> str:
    """A Lua script, with the check of a fencing token put in after its first line."""
    text, check = (files(__package__).joinpath(f"{it}.lua").read_text() for it in (name, "fencing"))
    return text.replace("\n", "\n" + check, 1)


class Database:
    def __init__(self, site: Site, primary: Primary) -> None:
        self.site, self.keys, self._primary = site, RedisKeys(site.name), primary
        self.redis: Any = primary.redis  # its annotations cannot tell bytes from text
        self.format = FORMAT  # on connecting. Until a worker raises it, older ones may be running
        self._warned = False
        self._fsyncs, self._recheck_at = True, 0.0

    async def merged_into(self, visitor_id: str) -> list[str]:
        return [it.decode() for it in await self.redis.zrange(self.keys.merged(visitor_id), 0, -1)]

    async def states(self, topic: Topic, visitor_ids: list[str]) -> States:
        prefix = self.keys.visitor_prefix(topic)
        return list(await self.redis.mget([prefix + visitor_id for visitor_id in visitor_ids]))

    async def live_and_replayed(
        self, live: list[str], replayed: list[str] | None = None
    ) -> tuple[States, States]:
        """Both states of each visitor in one round trip, unless `replayed` names others."""
        first, second = map(self.keys.visitor_prefix, (Topic.EVENTS, Topic.REPLAY))
        names = [first + who for who in live] + [second + who for who in replayed or live]
        found = await self.redis.mget(names)
        return found[: len(live)], found[len(live) :]

    async def delete_visitors(self, visitor_ids: list[str]) -> None:
        """Their live and replayed states, and the ids that were merged into them."""
        states = [self.keys.visitor_prefix(topic) + who for topic in SOURCES for who in visitor_ids]
        await self.redis.delete(*states, *map(self.keys.merged, visitor_ids))

    async def pages_of(self, family: str = "") -> AsyncIterator[list[bytes]]:
        """The names of the site's keys, or of one family of them, some at a time."""
        cursor = None
        while cursor != 0:
            cursor, names = await self.redis.scan(cursor or 0, self.keys.pattern(family), SCAN_PAGE)
            if names:
                yield names

    async def table(self, key: str) -> dict[str, str]:
        return as_text(await self.redis.hgetall(key))

    async def counts(self) -> dict[str, int]:
        return from_fields(await self.table(self.keys.counts))

    async def run_id(self) -> str:
        """It changes when Redis restarts or fails over, which is when it may lose writes.

        The replication id is part of it, since a process may be demoted and promoted again.
        """
        about = await self.redis.info()
        if about["role"] != "master":  # an idle role has no write by which to find that out
            await self._primary.close_all()
            raise ReplicaError
        if about.get("maxmemory") and about.get("maxmemory_policy") != "noeviction":
            raise ServiceError("Redis would evict visitors. Set maxmemory-policy to noeviction.")
        return f"{about['run_id']}-{about.get('master_replid', '')}"

    async def version(self) -> tuple[int, ...]:
        """Valkey gives that of the last Redis whose commands it has all of."""
        return tuple(map(int, (await self.redis.info("server"))["redis_version"].split(".")))

    async def check_writable(self) -> None:
        """Raise if Redis refuses writes: as a replica does, or one whose memory or disk is full."""
        await self.redis.setnx(self.keys.format, FORMAT)

    async def is_full(self) -> bool:
        about = await self.redis.info("memory")
        return bool(0 < 0.9 * about.get("maxmemory", 0) < about["used_memory"])

    async def fencing_token(self) -> str | None:
        """What workers may write under, unless this run of Redis has yet to be recovered."""
        run_id = await self.run_id()
        return run_id if await self.redis.get(self.keys.fencing_token) == run_id.encode() else None

    async def even_if_full(self, *commands: Command, fencing_token: str = "") -> bool:
        """Make some small writes together, unless the fencing token has lapsed."""
        return bool(await self.redis.eval(*self._even_if_full(commands, fencing_token)))

    async def reach_disk(self, fencing_token: str = "") -> bool:
        """Wait until every write so far is in the append-only file. Say if the token holds.

        A Redis that never syncs such a file is not waited for. One that has been replaced as the
        primary raises, since all its writes may be discarded.
        """
        run = self._primary.run
        if time.monotonic() > self._recheck_at:
            await self._check_fsync(if_unknown=True)
        while True:
            # WAITAOF covers what its own connection wrote, and so all that came before that.
            pipeline = self.redis.pipeline(transaction=False)
            pipeline.eval(*self._even_if_full([("SET", self.keys.format, FORMAT)], fencing_token))
            if self._fsyncs:
                pipeline.waitaof(1, 0, _FSYNC_WAIT)
            wrote, *waited = await pipeline.execute(raise_on_error=False)
            if isinstance(wrote, RedisError):
                raise wrote
            if waited and isinstance(waited[0], ResponseError):
                self._do_not_wait(f"It refuses WAITAOF ({waited[0]}).")
            elif waited and not waited[0][0]:
                await self._check_fsync(if_unknown=False)
                continue
            await self._primary.confirm()
            if self._primary.run != run:
                raise ReplacedError
            return bool(wrote)

    async def _check_fsync(self, *, if_unknown: bool) -> None:
        self._fsyncs, self._recheck_at = True, time.monotonic() + _FSYNC_RECHECK
        if not (await self.redis.info("persistence")).get("aof_enabled"):
            self._do_not_wait("It has no append-only file. Set appendonly to yes if you can.")
            return
        try:
            policy = (await self.redis.config_get("appendfsync")).get("appendfsync")
        except ResponseError:  # managed ones often forbid CONFIG
            policy = None
        if not (policy != "no" if policy else if_unknown):
            self._do_not_wait("It does not sync its append-only file. Set appendfsync to always.")

    def _do_not_wait(self, reason: str) -> None:
        self._fsyncs = False
        if not self._warned:
            self._warned = True
            _log.warning("Redis may lose commits, which would be learned again. %s", reason)

    def _even_if_full(self, commands: Iterable[Command], fencing_token: str) -> Command:
        words = msgspec.json.encode([list(map(str, command)) for command in commands])
        return script("even_if_full"), 1, self.keys.fencing_token, fencing_token, words


def as_text(fields: dict[bytes, bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in fields.items()}


def without_password(url: str) -> str:
    """The options go too, since they may hold one."""
    return re.sub(r"(?<=://)[^/?#]*@|[?#].*", "", url)


@asynccontextmanager
async def connected(site: Site) -> AsyncIterator[Database]:
    """A command whose reply is lost may have run, so the client does not send it again."""
    try:
        async with following(
            site.redis, retry=Retry(NoBackoff(), 0), socket_timeout=10, protocol=2
        ) as primary:
            database = Database(site, primary)
            database.format = int(await database.redis.get(database.keys.format) or FORMAT)
            check_format("Redis", database.format, FORMAT)
            yield database
    except RedisError as error:
        kind = UnreachableError if _is_transient(error, site.redis) else ServiceError
        raise kind(f"Cannot use Redis at {without_password(site.redis)}: {error}") from None


def _is_transient(error: RedisError, url: str) -> bool:
    """redis-py counts a wrong password or certificate among its connection errors."""
    match error.__cause__:
        case ssl.SSLError() as cause:
            return isinstance(cause, ssl.SSLEOFError)
        case FileNotFoundError():  # a socket comes with its server, but a certificate does not
            return url.startswith("unix:")
    is_refusal = isinstance(error, AuthenticationError)
    return isinstance(error, RedisConnectionError | RedisTimeoutError) and not is_refusal
