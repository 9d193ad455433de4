"""A lock in Redis that is held for as long as its holder lives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from redis.exceptions import OutOfMemoryError, RedisError

from trodden.streams.store.redis.database import Database

_LEASE = 10  # seconds for which the lock outlives a holder that was killed


@asynccontextmanager
async def exclusively(database: Database, name: str, *, wait: bool) -> AsyncIterator[bool]:
    """Yield whether the lock was had. It spares duplicate work; nothing is unsafe without it."""
    lock = database.redis.lock(database.keys.lock(name), _LEASE, thread_local=False)

    async def renew() -> None:
        while True:
            await asyncio.sleep(_LEASE / 4)
            with suppress(RedisError):
                await lock.reacquire()

    try:
        had = await lock.acquire(blocking=wait)
    except OutOfMemoryError:  # the work may be what frees some
        if wait:
            raise
        had = True
    if not had:
        yield False
        return
    renewal = asyncio.create_task(renew())
    try:
        yield True
    finally:
        renewal.cancel()
        with suppress(RedisError):
            await lock.release()
