"""Keeps whole models in the snapshots topic, in checksummed chunks."""

import logging
from typing import NamedTuple
from uuid import uuid4

import msgspec
from xxhash import xxh3_64_hexdigest

from trodden.models.formats import Versioned, check_format
from trodden.streams.settings import Site
from trodden.streams.store.parcels import sending
from trodden.streams.store.reading import read_to_end
from trodden.streams.store.topics import Lane, Topic

FORMAT = 1
SNAPSHOTS = Lane(Topic.SNAPSHOTS, 0)

_CHUNK_BYTES = 500_000

_log = logging.getLogger(__name__)


class Snapshot(msgspec.Struct):
    lesson_id: str  # the last lesson in it
    positions: dict[str, str]  # of each lane at that lesson, as Redis stores them
    item_ids: list[str]
    concepts: list[str]
    arrays: dict[str, list[bytes]]  # compressed
    counts: dict[str, str] = {}  # likewise
    published: dict[str, str] = {}  # by lane of slates, an offset before all of later lessons


class _Chunk(Versioned):
    lesson_id: str
    number: int
    total: int
    checksum: str  # of all the chunks' data together
    data: memoryview


class Kept(NamedTuple):
    """A whole, undamaged snapshot in the topic."""

    offset: int
    lesson_id: str
    data: bytearray

    def opened(self) -> Snapshot:
        return msgspec.msgpack.decode(self.data, type=Snapshot)


async def write_snapshot(site: Site, snapshot: Snapshot) -> None:
    data = memoryview(msgspec.msgpack.encode(snapshot))
    starts = range(0, len(data), _CHUNK_BYTES)
    key, checksum = uuid4().hex.encode(), xxh3_64_hexdigest(data)
    async with sending(site) as sender:
        for number, start in enumerate(starts):
            piece = data[start : start + _CHUNK_BYTES]
            chunk = _Chunk(FORMAT, snapshot.lesson_id, number, len(starts), checksum, piece)
            await sender.send({SNAPSHOTS: [(key, msgspec.msgpack.encode(chunk), ())]})


async def kept_snapshots(site: Site) -> list[Kept]:
    """The newest come first. Unfinished and damaged ones are passed over."""
    kept, begun = [], dict[bytes, Kept]()
    async for records in read_to_end(site, {SNAPSHOTS: 0}):
        for record in records:
            if (chunk := _decoded(record.value or b"")) is None:
                continue
            found = begun.setdefault(record.key, Kept(record.offset, chunk.lesson_id, bytearray()))
            found.data.extend(chunk.data)  # the sender keeps their order, and repeats none
            if chunk.number + 1 == chunk.total:
                if xxh3_64_hexdigest(begun.pop(record.key).data) == chunk.checksum:
                    kept.append(found)
                else:
                    _log.warning("The snapshot at offset %d is damaged.", found.offset)
    return kept[::-1]


def _decoded(value: bytes) -> _Chunk | None:
    try:
        check_format("A snapshot", msgspec.msgpack.decode(value, type=Versioned).format, FORMAT)
        return msgspec.msgpack.decode(value, type=_Chunk)
    except msgspec.DecodeError:
        return None
