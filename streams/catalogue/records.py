"""Keeps the catalogue's records in little memory, and leaves their embeddings in the topic."""

import asyncio
from collections.abc import Mapping
from itertools import groupby

from backports import zstd
from msgspec import msgpack

from trodden.streams.config.site import Site
from trodden.streams.schemas.items import Item, decode_item
from trodden.streams.store.kafka.consumer import reading
from trodden.streams.store.kafka.topics import CATALOG

_BLOCK = 16  # records
_READERS = 8  # at a time, since each has connections of its own

_decode_block = msgpack.Decoder(list[bytes]).decode


class EmbeddedRecords:
    """Where the topic has the items with an embedding, which is many times the size of the rest."""

    def __init__(self, site: Site) -> None:
        self._site, self._offsets = site, dict[str, int]()
        self._readers = asyncio.Semaphore(_READERS)

    def put(self, item_id: str, offset: int | None) -> None:
        """None says that the item has no embedding now."""
        if offset is None:
            self._offsets.pop(item_id, None)
        else:
            self._offsets[item_id] = offset

    async def fetch(self, item_id: str) -> Item | None:
        """Its latest record, if that has an embedding."""
        while (offset := self._offsets.get(item_id)) is not None:
            async with self._readers, reading(self._site, {CATALOG: offset}) as consumer:
                record = await consumer.getone()
            # Or else a later one has come meanwhile, and this one may be compacted away.
            if record.offset == self._offsets.get(item_id):
                return decode_item(record.value)
        return None


class CompressedRecords:
    """Records by number, in little memory, since neighbours are compressed together."""

    def __init__(self) -> None:
        self._blocks: dict[int, bytes] = {}
        self._compressor = zstd.ZstdCompressor(level=1)

    def record(self, number: int) -> bytes:
        return self._decompressed(number // _BLOCK)[number % _BLOCK]

    def put(self, records: Mapping[int, bytes]) -> None:
        """An empty record deletes one, and a block goes with its last."""
        compressor = self._compressor
        for block, numbers in groupby(sorted(records), lambda number: number // _BLOCK):
            held = self._decompressed(block)
            for number in numbers:
                held[number % _BLOCK] = records[number]
            if any(held):
                packed = compressor.compress(msgpack.encode(held), compressor.FLUSH_FRAME)
                self._blocks[block] = packed
            else:
                self._blocks.pop(block, None)

    def _decompressed(self, block: int) -> list[bytes]:
        packed = self._blocks.get(block)
        return _decode_block(zstd.decompress(packed)) if packed else [b""] * _BLOCK
