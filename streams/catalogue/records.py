"""Keeps the catalogue's records in little memory, and leaves their embeddings in the topic."""

import asyncio
from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
from backports import zstd
from msgspec import msgpack

from trodden.models.arrays import Array
from trodden.streams.catalogue.spilled import SpilledList
from trodden.streams.config.site import Site
from trodden.streams.schemas.items import Item, decode_item
from trodden.streams.store.kafka.consumer import reading
from trodden.streams.store.kafka.topics import CATALOG

_BLOCK = 16  # records
_LOOSE_BLOCKS = 1024
_READERS = 8  # at a time, since each has connections of its own

_decode_block = msgpack.Decoder(list[bytes]).decode
_compressor = zstd.ZstdCompressor(level=-5)  # twice as quick as 1, and most blocks go to disk


class EmbeddedRecords:
    """Where the topic has the items with an embedding, which is many times the size of the rest."""

    def __init__(self, site: Site) -> None:
        self._site, self.offsets = site, dict[str, int]()
        self._readers = asyncio.Semaphore(_READERS)

    def put(self, item_id: str, offset: int | None) -> None:
        """None says that the item has no embedding now."""
        if offset is None:
            self.offsets.pop(item_id, None)
        else:
            self.offsets[item_id] = offset

    async def fetch(self, item_id: str) -> Item | None:
        """Its latest record, if that has an embedding."""
        while (offset := self.offsets.get(item_id)) is not None:
            async with self._readers, reading(self._site, {CATALOG: offset}) as consumer:
                record = await consumer.getone()
            # Or else a later one has come meanwhile, and this one may be compacted away.
            if record.offset == self.offsets.get(item_id):
                return decode_item(record.value)
        return None


class RecordNumbers:
    """Rows may be renumbered, but a record keeps its number until it is deleted."""

    def __init__(self) -> None:
        self.by_row = array("q")  # 0 if its item has been deleted
        self.count = 0  # of the items
        self._rows = array("i", [0])  # by number, as the item table has them
        self._free = array("i")  # numbers

    def has_had_any(self) -> bool:
        return len(self._rows) > 1

    def add(self, row: int) -> int:
        """Return the row's number, which it gets now if it has none."""
        if row == len(self.by_row):
            self.by_row.append(0)
        if not (number := self.by_row[row]):
            if self._free:
                self._rows[number := self._free.pop()] = row + 1
            else:
                number = len(self._rows)
                self._rows.append(row + 1)
            self.by_row[row], self.count = number, self.count + 1
        return number

    def remove(self, row: int) -> None:
        self._rows[self.by_row[row]] = 0
        self._free.append(self.by_row[row])
        self.by_row[row], self.count = 0, self.count - 1

    def compact(self) -> None:
        self.by_row = array("q", filter(None, self.by_row))
        np.frombuffer(self._rows, np.int32)[self.by_row] = 1 + np.arange(self.count)

    def table_rows(self, numbers: Array) -> Array:
        return np.frombuffer(self._rows, np.int32).take(numbers)


class CompressedRecords:
    """Records by number, in little memory, since neighbours are compressed together."""

    def __init__(self) -> None:
        self._blocks = SpilledList[bytes](most_loose=_LOOSE_BLOCKS)

    def record(self, number: int) -> bytes:
        return self._decompressed(number // _BLOCK)[number % _BLOCK]

    def records(self, numbers: Iterable[int]) -> Iterator[bytes]:
        for block, some in groupby(numbers, lambda number: number // _BLOCK):
            held = self._decompressed(block)
            yield from (held[number % _BLOCK] for number in some)

    def put(self, records: Mapping[int, bytes]) -> None:
        """An empty record deletes one, and a block goes with its last."""
        for block, numbers in groupby(sorted(records), lambda number: number // _BLOCK):
            held = self._decompressed(block)
            for number in numbers:
                held[number % _BLOCK] = records[number]
            self._blocks.extend([b""] * (block + 1 - len(self._blocks)))
            self._blocks[block] = _compressed(held) if any(held) else b""
        self._blocks = self._blocks.repacked()

    def _decompressed(self, block: int) -> list[bytes]:
        compressed = block < len(self._blocks) and self._blocks[block]
        return _decode_block(zstd.decompress(compressed)) if compressed else [b""] * _BLOCK


def _compressed(records: list[bytes]) -> bytes:
    return _compressor.compress(msgpack.encode(records), _compressor.FLUSH_FRAME)
