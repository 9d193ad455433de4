"""Prepares a Redis that has gone back to before both snapshots, as one restarted from a dump has.

Its model is of no use, since no snapshot leads to it. Its visitors are, and may go further back
than the topics do. So they stay, and the recovery only adds the events that they lack.
"""

from trodden.models.recommend.event import Event
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.snapshots import is_before, kept_snapshots, order_of
from trodden.streams.store.kafka.topics import SOURCES
from trodden.streams.store.redis.database import Database
from trodden.streams.store.replica import StaleRedisError, load_replica

_ERASING = 10_000  # milliseconds, longer than a request to erase may take


async def is_stale(database: Database, head: str) -> bool:
    if not is_before(head, await kept_snapshots(database.site)):
        return False
    try:
        await load_replica(database)  # Redis may still have every delta since the first
    except StaleRedisError:
        return True
    return False


async def erase_again(database: Database, erasures: Erasures) -> None:
    """Delete those who have been erased since its last commit."""
    keys = database.keys
    since = order_of((await database.redis.get(keys.head)).decode())[0] - _ERASING
    prefixes = [*map(keys.visitor_prefix, SOURCES), keys.merged("")]

    def is_erased(key: str) -> bool:
        named = (key.removeprefix(it) for it in prefixes if key.startswith(it))
        return any(erasures.covers(Event("", who, "", since, since)) for who in named)

    if len(erasures):
        async for names in database.pages_of():
            if erased := [it for it in names if is_erased(it.decode())]:
                await database.redis.delete(*erased)
