"""Keeps each served view in Redis until Kafka has it, in case its web role dies first."""

from collections.abc import Sequence

from trodden.streams.store.database import Database
from trodden.streams.store.outbox import packed, unpacked
from trodden.streams.store.parcels import Parcels, sending

_STRANDED_AFTER = 5000  # milliseconds, by Redis's clock
_ENTRIES = 1000  # sent at a time


async def deposit(database: Database, parcels: Parcels) -> bytes:
    """Return the id of the new entry."""
    return bytes(await database.redis.xadd(database.key("inbox"), {"parcels": packed(parcels)}))


async def withdraw(database: Database, entry_ids: Sequence[bytes]) -> None:
    await database.redis.xdel(database.key("inbox"), *entry_ids)


async def deposits(database: Database) -> int:
    return int(await database.redis.xlen(database.key("inbox")))


async def send_stranded(database: Database) -> None:
    """If the web role sends them after all, their ids make them repeats."""
    seconds, _ = await database.redis.time()
    before = 1000 * seconds - _STRANDED_AFTER
    while entries := await database.redis.xrange(database.key("inbox"), "-", before, _ENTRIES):
        async with sending(database.site) as sender:
            await sender.send(unpacked(entries))
        await withdraw(database, [entry_id for entry_id, _ in entries])
