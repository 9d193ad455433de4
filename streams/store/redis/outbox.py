"""Carries records from Redis on to Kafka: at least once, in order and unchanged.

A partition's outbox holds what its commits produced. The inbox holds each served view until Kafka
has it, in case its web role dies first.
"""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
from backports import zstd

from trodden.streams.store.kafka.producer import (
    OutgoingRecord,
    Producer,
    RecordBatches,
    joined,
    producing,
)
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis.database import Database

_OUTBOX_ENTRIES = 32  # taken from each outbox at a time
_INBOX_ENTRIES = 1000  # sent at a time
_STRANDED_AFTER = 5000  # milliseconds in the inbox, by Redis's clock
_COMPRESSED_FROM = 4096  # bytes of an entry. A site can add cores for all but Redis
_ZSTD = b"\x28\xb5\x2f\xfd"  # how a compressed entry starts. A plain one starts as a list does

_unpack = msgspec.msgpack.Decoder(list[tuple[Partition, list[OutgoingRecord]]]).decode
_compressor = zstd.ZstdCompressor(level=1)


def packed(batches: RecordBatches, *, may_compress: bool = True) -> bytes:
    """An outbox entry, or nothing if there is nothing to send."""
    filled = [(partition, records) for partition, records in batches.items() if records]
    entry = msgspec.msgpack.encode(filled) if filled else b""
    if len(entry) < _COMPRESSED_FROM or not may_compress:
        return entry
    return _compressor.compress(entry, _compressor.FLUSH_FRAME)


def _unpacked(entries: Iterable[tuple[bytes, dict[bytes, bytes]]]) -> RecordBatches:
    stored = (fields[b"parcels"] for _, fields in entries)
    return joined(dict(_unpack(zstd.decompress(it) if it[:4] == _ZSTD else it)) for it in stored)


async def publish(
    database: Database,
    producer: Producer,
    partitions: Collection[Partition],
    fencing_token: str,
    *,
    note_offsets: bool = True,
) -> dict[Partition, int]:
    """Send the oldest entries of these partitions' outboxes, waiting a moment if there are none.

    It notes the offsets before which Redis has the commit of every slate, unless told not to.
    It returns the offset after what it has sent to each partition.
    """
    outboxes = await _read(database, partitions, count=_OUTBOX_ENTRIES, block=1000)
    if not outboxes:
        return {}
    if not await database.reach_disk(fencing_token):  # no slate gets out whose commit could be lost
        await asyncio.sleep(0.1)
        return {}
    ends = await producer.send(_records_in(outboxes))
    slates = [it for it in ends if note_offsets and it.topic is Topic.RECOMMENDATIONS]
    await database.even_if_full(
        *(("XDEL", it.decode(), *(at.decode() for at, _ in entries)) for it, entries in outboxes),
        *(("HSET", database.keys.published, partition, ends[partition]) for partition in slates),
        fencing_token=fencing_token,
    )
    return ends


async def unsent_records(database: Database, partitions: Collection[Partition]) -> RecordBatches:
    """All that these partitions' outboxes hold."""
    return _records_in(await _read(database, partitions))


async def _read(database: Database, partitions: Iterable[Partition | str], **limits: int) -> Any:
    starts = dict.fromkeys(map(database.keys.outbox, partitions), "0")
    return await database.redis.xread(starts, **limits)


def _records_in(outboxes: list[Any]) -> RecordBatches:
    return _unpacked(entry for _, entries in outboxes for entry in entries)


async def oldest_unsent(database: Database, partitions: Collection[str]) -> list[str]:
    """The delta id of the oldest commit in each outbox that has any."""
    found = await _read(database, partitions, count=1) if partitions else []
    return [entry_id.decode() for _, [(entry_id, _)] in found]


async def unsent(database: Database, partitions: Collection[Partition]) -> int:
    """How many commits' output Kafka has not confirmed."""
    pipeline = database.redis.pipeline(transaction=False)
    for partition in partitions:
        pipeline.xlen(database.keys.outbox(partition))
    return int(sum(await pipeline.execute()))


async def add_to_inbox(database: Database, batches: RecordBatches) -> bytes:
    """Return the id of the new entry."""
    entry = packed(batches, may_compress=database.format > 1)
    return bytes(await database.redis.xadd(database.keys.inbox, {"parcels": entry}))


async def remove_from_inbox(database: Database, entry_ids: Sequence[bytes]) -> None:
    await database.redis.xdel(database.keys.inbox, *entry_ids)


async def inbox_length(database: Database) -> int:
    return int(await database.redis.xlen(database.keys.inbox))


async def send_stranded(database: Database) -> None:
    """If the web role sends them after all, their ids make them repeats."""
    seconds, _ = await database.redis.time()
    inbox, before = database.keys.inbox, 1000 * seconds - _STRANDED_AFTER
    while entries := await database.redis.xrange(inbox, "-", before, _INBOX_ENTRIES):
        async with producing(database.site) as producer:
            await producer.send(_unpacked(entries))
        await remove_from_inbox(database, [entry_id for entry_id, _ in entries])
