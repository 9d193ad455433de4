"""Keeps whole models in the snapshots topic, in checksummed chunks."""

import asyncio
import logging
import zlib
from collections import defaultdict
from typing import NamedTuple
from uuid import uuid4

import msgspec
from xxhash import xxh3_64_hexdigest

from models.formats import Versioned, check_format
from streams.settings import Site
from streams.store.parcels import Outgoing, sending
from streams.store.reading import read_to_end
from streams.store.topics import Lane, Topic

FORMAT = 1
SNAPSHOTS = Lane(Topic.SNAPSHOTS, 0)

_CHUNK_BYTES = 500_000

_log = logging.getLogger(__name__)


class Snapshot(msgspec.Struct):
    lesson_id: str  # the last lesson in it
    positions: dict[str, str]  # of each lane at that lesson, as Redis stores them
    item_ids: list[str]
    concepts: list[str]
    arrays: dict[str, memoryview]
    counts: dict[str, str] = {}  # likewise
    published: dict[str, str] = {}  # by lane of slates, an offset before all of later lessons


class _Chunk(Versioned):
    lesson_id: str
    number: int
    total: int
    checksum: str  # of all the chunks' data together
    data: bytes


class Kept(NamedTuple):
    """A whole, undamaged snapshot in the topic."""

    offset: int
    lesson_id: str
    compressed: bytes

    def opened(self) -> Snapshot:
        return msgspec.msgpack.decode(zlib.decompress(self.compressed), type=Snapshot)


async def write_snapshot(site: Site, snapshot: Snapshot) -> None:
    data = await asyncio.to_thread(zlib.compress, msgspec.msgpack.encode(snapshot), 1)
    pieces = [data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES)]
    key, checksum = uuid4().hex.encode(), xxh3_64_hexdigest(data)
    chunks = (
        _Chunk(FORMAT, snapshot.lesson_id, number, len(pieces), checksum, piece)
        for number, piece in enumerate(pieces)
    )
    records: list[Outgoing] = [(key, msgspec.msgpack.encode(chunk), ()) for chunk in chunks]
    async with sending(site) as sender:
        await sender.send({SNAPSHOTS: records})


async def kept_snapshots(site: Site) -> list[Kept]:
    """The newest come first. Unfinished and damaged ones are passed over."""
    kept, offsets = [], dict[bytes, int]()
    pieces = defaultdict[bytes, dict[int, bytes]](dict)
    async for records in read_to_end(site, {SNAPSHOTS: 0}):
        for record in records:
            if (chunk := _decoded(record.value or b"")) is None:
                continue
            offset, found = offsets.setdefault(record.key, record.offset), pieces[record.key]
            found[chunk.number] = chunk.data
            if len(found) == chunk.total:
                data = b"".join(map(pieces.pop(record.key).__getitem__, sorted(found)))
                if xxh3_64_hexdigest(data) == chunk.checksum:
                    kept.append(Kept(offset, chunk.lesson_id, data))
                else:
                    _log.warning("The snapshot at offset %d is damaged.", offset)
    return kept[::-1]


def _decoded(value: bytes) -> _Chunk | None:
    try:
        check_format("A snapshot", msgspec.msgpack.decode(value, type=Versioned).format, FORMAT)
        return msgspec.msgpack.decode(value, type=_Chunk)
    except msgspec.DecodeError:
        return None
