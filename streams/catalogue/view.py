"""The catalogue as its topic has it now, and an index of it that may lag behind."""

import asyncio
import time
from array import array
from collections.abc import Iterable, Mapping
from contextlib import aclosing
from itertools import groupby
from typing import NoReturn

from backports import zstd
from msgspec import msgpack
from msgspec.structs import replace

from trodden.streams.catalogue.index import AttributeColumns, SearchIndex
from trodden.streams.config.site import Site
from trodden.streams.schemas.items import (
    Blocking,
    Item,
    Malformed,
    Variants,
    decode_item,
    parse_record,
)
from trodden.streams.store.kafka.consumer import changes
from trodden.streams.store.kafka.topics import CATALOG, LOAD_PACE

_INDEX_WAIT = 3  # seconds
_AT_ONCE = 256  # records taken in between two iterations of the event loop
_LOAD_WAIT = 60  # seconds to wait for a load to end
_CACHED = 30_000  # items kept decoded
_BLOCK = 16  # records
_LEAST_DELETED = 1 / 4  # of the rows. Every column is copied, so fewer are not worth reclaiming

_decode_block = msgpack.Decoder(list[bytes]).decode


class CatalogueView:
    def __init__(self, site: Site) -> None:
        self._site, self._offset, self._checked_offset = site, 0, 0
        self._columns, self._variants = AttributeColumns(), Variants()
        self._records, self._last_number = CompressedRecords(), 0
        self._numbers = array("q")  # of each row's record, or 0 if its item has been deleted
        self._item_count, self._blocked = 0, set[str]()
        self._deleted = set[str]()  # it matters only until there is a first item
        self._cache: dict[str, Item | None] = {}
        self._index, self._filtered_by = SearchIndex([]), set[str]()
        self.loaded, self._changed, self._indexed = (asyncio.Event() for _ in range(3))

    def has_had_items(self) -> bool:
        return self._last_number > 0

    def item(self, item_id: str) -> Item | None:
        number = self._number_of(item_id)
        return decode_item(self._records.record(number)) if number else None

    def is_blocked(self, item_id: str) -> bool:
        return item_id in self._blocked

    def is_withdrawn(self, item_id: str) -> bool:
        """Whether a site with no catalogue has blocked or deleted this item."""
        return item_id in self._blocked or item_id in self._deleted

    def on_offer(self, item_id: str) -> Item | None:
        """Without its attributes and its features."""
        if item_id not in self._cache:
            if len(self._cache) >= _CACHED:
                self._cache.clear()
            item = self.item(item_id)
            offered = item and self._may_offer(item) and replace(item, attributes={}, features=None)
            self._cache[item_id] = offered or None
        return self._cache[item_id]

    def product_of(self, item_id: str) -> str:
        """The item that has this id, or else this variant."""
        product = self._variants.products.get(item_id)
        return product if product and not self._number_of(item_id) else item_id

    async def index(self, filtered_by: Iterable[str] = ()) -> SearchIndex:
        """One that has the catalogue, and is ready for filters on these columns."""
        async with asyncio.timeout(_INDEX_WAIT):
            await self._indexed.wait()
            while unready := self._index.finder.unready(filtered_by):
                if not unready <= self._filtered_by:
                    self._filtered_by |= unready
                    self._changed.set()
                await asyncio.sleep(0.01)
        return self._index

    def latest_index(self) -> SearchIndex:
        return self._index

    def apply(self, records: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        """Take in records of the topic, or those that this process has just sent to it."""
        stored, blocks, changed = dict[int, bytes](), list[str](), False
        for key, value in records:
            record = parse_record(key, value)
            if isinstance(record, Malformed):
                continue
            item_id = record.item_id
            self._cache.pop(item_id, None)
            if isinstance(record, Item):
                changed |= self._upsert(record)
                stored[self._number_of(item_id)] = value or b""
            elif isinstance(record, Blocking):
                (self._blocked.add if record.blocked else self._blocked.discard)(item_id)
                blocks.append(item_id)
            elif number := self._number_of(item_id):
                self._delete(item_id)
                changed, stored[number] = True, b""
            elif not self.has_had_items():
                self._deleted.add(item_id)
        self._records.put(stored)
        for item in filter(None, map(self.item, blocks)):
            changed |= self._upsert(item)
        if changed:
            self._reclaim_rows()
            self._changed.set()
            if not self._index.item_ids:  # an empty one would give wrong answers
                self._indexed.clear()

    async def follow(self) -> None:
        async with aclosing(changes(self._site, CATALOG, self._offset)) as batches:
            async for records in batches:
                for start in range(0, len(records), _AT_ONCE):
                    self.apply((it.key, it.value) for it in records[start : start + _AT_ONCE])
                    await asyncio.sleep(0)
                if records:
                    self._offset = records[-1].offset + 1
                else:
                    self.loaded.set()

    async def keep_indexed(self) -> NoReturn:
        await self.loaded.wait()
        while True:
            self._changed.clear()
            began = time.monotonic()
            self._index = await asyncio.to_thread(self._new_index, [*self._filtered_by])
            if self._index.item_ids or not self._changed.is_set():
                self._indexed.set()
            await asyncio.sleep(2 * (time.monotonic() - began))  # requests need the time too
            await self._changed.wait()
            if self._index.item_ids:
                await self._wait_for_load()

    async def _wait_for_load(self) -> None:
        """An index made in the midst of it would be out of date at once."""
        for _ in range(_LOAD_WAIT):
            if self._offset - self._checked_offset < LOAD_PACE:
                return
            self._checked_offset = self._offset
            await asyncio.sleep(1)

    def _new_index(self, filtered_by: list[str]) -> SearchIndex:
        index = SearchIndex(self._columns)
        index.finder.make_ready(filtered_by)
        return index

    def _upsert(self, item: Item) -> bool:
        """Return whether this makes any difference to searches."""
        changed = self._columns.put(item, offered=self._may_offer(item))
        if (row := self._columns.rows[item.item_id]) == len(self._numbers):
            self._numbers.append(0)
        if not self._numbers[row]:
            self._numbers[row] = self._last_number = self._last_number + 1
            self._item_count += 1
        self._variants.put(item)
        return changed

    def _delete(self, item_id: str) -> None:
        self._upsert(Item(item_id, in_stock=False))  # which has no cells and no variants
        self._numbers[self._columns.rows[item_id]] = 0
        self._item_count -= 1

    def _reclaim_rows(self) -> None:
        """Any index, made or in the making, keeps the old columns, which then change no more."""
        if self._item_count < (1 - _LEAST_DELETED) * len(self._numbers):
            self._columns = self._columns.compacted(bytes(map(bool, self._numbers)))
            self._numbers = array("q", filter(None, self._numbers))

    def _number_of(self, item_id: str) -> int:
        row = self._columns.rows.get(item_id)
        return 0 if row is None else self._numbers[row]

    def _may_offer(self, item: Item) -> bool:
        return item.is_in_stock() and item.item_id not in self._blocked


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
