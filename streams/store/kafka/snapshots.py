"""Keeps whole models in the snapshots topic, in checksummed chunks."""

import logging
from typing import NamedTuple
from uuid import uuid4

import msgspec
from xxhash import xxh3_64_hexdigest

from trodden.models.formats import Versioned
from trodden.models.recommend.model.storage import StoredModel
from trodden.streams.config.site import Site
from trodden.streams.store.formats import decode_versioned
from trodden.streams.store.kafka.consumer import read_to_end
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import Partition, Topic

FORMAT = 2
SNAPSHOTS = Partition(Topic.SNAPSHOTS, 0)

_CHUNK_BYTES = 500_000

_log = logging.getLogger(__name__)


class Rollback(msgspec.Struct, frozen=True):
    after: str  # the id of the last delta of the model that it replaces
    point: int  # the number of the restore point, or 0 for a reset
    restores: str  # the id of that point's last delta


class Snapshot(StoredModel, kw_only=True):
    delta_id: str = msgspec.field(name="lesson_id")  # the last delta in it
    positions: dict[str, str]  # of each partition at that delta, as Redis stores them
    counts: dict[str, str]  # likewise
    published: dict[str, str]  # by partition of slates, an offset before all of later deltas
    rollback: Rollback | None = None  # if its delta is one


class _Chunk(Versioned):
    delta_id: str = msgspec.field(name="lesson_id")
    number: int
    total: int
    checksum: str  # of all the chunks' data together
    data: memoryview


class EncodedSnapshot(NamedTuple):
    """A whole, undamaged snapshot in the topic."""

    offset: int
    delta_id: str
    data: bytearray

    def decode(self) -> Snapshot:
        return msgspec.msgpack.decode(self.data, type=Snapshot)


def order_of(delta_id: str) -> tuple[int, ...]:
    return tuple(map(int, delta_id.split("-")))


def is_before(delta_id: str, kept: list[EncodedSnapshot]) -> bool:
    """Whether there are snapshots, and all of them are of later deltas."""
    return bool(kept) and all(order_of(delta_id) < order_of(it.delta_id) for it in kept)


def chunks_of(data: bytes) -> list[memoryview]:
    """Each fits into a record."""
    return [memoryview(data)[at : at + _CHUNK_BYTES] for at in range(0, len(data), _CHUNK_BYTES)]


async def write_snapshot(site: Site, snapshot: Snapshot) -> None:
    data = msgspec.msgpack.encode(snapshot)
    key, checksum, pieces = uuid4().hex.encode(), xxh3_64_hexdigest(data), chunks_of(data)
    async with producing(site) as producer:
        for number, piece in enumerate(pieces):
            chunk = _Chunk(FORMAT, snapshot.delta_id, number, len(pieces), checksum, piece)
            await producer.send({SNAPSHOTS: [(key, msgspec.msgpack.encode(chunk), ())]})


async def kept_snapshots(site: Site) -> list[EncodedSnapshot]:
    """The newest come first. Unfinished and damaged ones are passed over."""
    kept, begun = [], dict[bytes, EncodedSnapshot]()
    async for records in read_to_end(site, {SNAPSHOTS: 0}):
        for record in records:
            if (chunk := _decoded(record.value or b"")) is None:
                continue
            empty = EncodedSnapshot(record.offset, chunk.delta_id, bytearray())
            found = begun.setdefault(record.key, empty)
            found.data.extend(chunk.data)  # the producer keeps their order, and repeats none
            if chunk.number + 1 == chunk.total:
                if xxh3_64_hexdigest(begun.pop(record.key).data) == chunk.checksum:
                    kept.append(found)
                else:
                    _log.warning("The snapshot at offset %d is damaged.", found.offset)
    # One that was begun before a rollback may have been written after the rollback's.
    return sorted(kept, key=lambda it: (order_of(it.delta_id), it.offset), reverse=True)


def _decoded(value: bytes) -> _Chunk | None:
    try:
        return decode_versioned("A snapshot", value, _Chunk, FORMAT, msgspec.msgpack.decode)
    except msgspec.DecodeError:
        return None
