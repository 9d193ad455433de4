"""Carries what was committed in Redis on to Kafka: at least once, in order and unchanged."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from streams.store.database import Database
from streams.store.parcels import Outgoing, Parcels, Sender
from streams.store.topics import Lane

_ENTRIES = 32  # taken from each outbox at a time

_unpack = msgspec.msgpack.Decoder(list[tuple[Lane, list[Outgoing]]]).decode


def packed(parcels: Parcels) -> bytes:
    """An outbox entry, or nothing if there is nothing to send."""
    filled = [(lane, records) for lane, records in parcels.items() if records]
    return msgspec.msgpack.encode(filled) if filled else b""


async def publish(database: Database, sender: Sender, lanes: Collection[Lane]) -> None:
    """Send the oldest entries of these lanes' outboxes, waiting a moment if there are none."""
    starts = dict.fromkeys(map(database.outbox, lanes), "0")
    outboxes = await database.redis.xread(starts, count=_ENTRIES, block=1000)
    if not outboxes:
        return
    parcels = defaultdict[Lane, list[Outgoing]](list)
    confirmation = database.redis.pipeline(transaction=False)
    for outbox, entries in outboxes:
        confirmation.xdel(outbox, *(entry_id for entry_id, _ in entries))
        for _, fields in entries:
            for lane, records in _unpack(fields[b"parcels"]):
                parcels[lane] += records
    await database.reach_disk()  # so that no slate gets out whose commit could still be lost
    await sender.send(parcels)
    await confirmation.execute()


async def unsent(database: Database, lanes: Collection[Lane]) -> int:
    """How many commits' output Kafka has not confirmed."""
    pipeline = database.redis.pipeline(transaction=False)
    for lane in lanes:
        pipeline.xlen(database.outbox(lane))
    return int(sum(await pipeline.execute()))
