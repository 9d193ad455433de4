"""Carries what was committed in Redis on to Kafka: at least once, in order and unchanged."""

import asyncio
from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from trodden.streams.store.database import Database
from trodden.streams.store.parcels import Outgoing, Parcels, Sender, joined
from trodden.streams.store.topics import Lane, Topic

_ENTRIES = 32  # taken from each outbox at a time

_unpack = msgspec.msgpack.Decoder(list[tuple[Lane, list[Outgoing]]]).decode


def packed(parcels: Parcels) -> bytes:
    """An outbox entry, or nothing if there is nothing to send."""
    filled = [(lane, records) for lane, records in parcels.items() if records]
    return msgspec.msgpack.encode(filled) if filled else b""


def unpacked(entries: Iterable[tuple[bytes, dict[bytes, bytes]]]) -> Parcels:
    return joined(dict(_unpack(fields[b"parcels"])) for _, fields in entries)


async def publish(
    database: Database, sender: Sender, lanes: Collection[Lane], warrant: str, *, note: bool = True
) -> None:
    """Send the oldest entries of these lanes' outboxes, waiting a moment if there are none.

    It notes the offsets before which Redis has the commit of every slate, unless told not to.
    """
    starts = dict.fromkeys(map(database.outbox, lanes), "0")
    outboxes = await database.redis.xread(starts, count=_ENTRIES, block=1000)
    if not outboxes:
        return
    if not await database.reach_disk(warrant):  # no slate gets out whose commit could be lost
        await asyncio.sleep(0.1)
        return
    ends = await sender.send(_opened(outboxes))
    slates = [lane for lane in ends if note and lane.topic is Topic.RECOMMENDATIONS]
    await database.even_if_full(
        *(("XDEL", it.decode(), *(at.decode() for at, _ in entries)) for it, entries in outboxes),
        *(("HSET", database.key("published"), lane, ends[lane]) for lane in slates),
        warrant=warrant,
    )


async def waiting(database: Database, lanes: Collection[Lane]) -> Parcels:
    """All that these lanes' outboxes hold."""
    return _opened(await database.redis.xread(dict.fromkeys(map(database.outbox, lanes), "0")))


def _opened(outboxes: list[Any]) -> Parcels:
    return unpacked(entry for _, entries in outboxes for entry in entries)


async def oldest_unsent(database: Database, lanes: Collection[str]) -> list[str]:
    """The lesson id of the oldest commit in each outbox that has any."""
    starts = dict.fromkeys(map(database.outbox, lanes), "0")
    found = await database.redis.xread(starts, count=1) if starts else []
    return [entry_id.decode() for _, [(entry_id, _)] in found]


async def unsent(database: Database, lanes: Collection[Lane]) -> int:
    """How many commits' output Kafka has not confirmed."""
    pipeline = database.redis.pipeline(transaction=False)
    for lane in lanes:
        pipeline.xlen(database.outbox(lane))
    return int(sum(await pipeline.execute()))
