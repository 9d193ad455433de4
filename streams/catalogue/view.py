"""The catalogue as its topic has it now, and an index of it that may lag behind."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import aclosing
from typing import NoReturn

from msgspec.structs import replace

from trodden.streams.catalogue.compressed import CompressedRecords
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
_AT_ONCE = 256  # records taken in between two turns of the event loop
_LOAD_LOOKS = 60  # seconds to wait for a load to end
_AT_HAND = 30_000  # items kept decoded


class CatalogueView:
    def __init__(self, site: Site) -> None:
        self._site, self._offset, self._looked_at = site, 0, 0
        self._features, self._shelf, self._variants = (
            AttributeColumns(),
            CompressedRecords(),
            Variants(),
        )
        self._listed, self._blocked = bytearray(), set[str]()  # by row, and by id
        self._deleted = set[str]()  # it matters only until there is a first item
        self._at_hand: dict[str, Item | None] = {}
        self._index, self._filtered_by = SearchIndex([]), set[str]()
        self.loaded, self._changed, self._indexed = (asyncio.Event() for _ in range(3))

    def has_had_items(self) -> bool:
        return bool(self._listed)

    def item(self, item_id: str) -> Item | None:
        listed = self._is_listed(item_id)
        return decode_item(self._shelf.record(self._features.rows[item_id])) if listed else None

    def is_blocked(self, item_id: str) -> bool:
        return item_id in self._blocked

    def is_withdrawn(self, item_id: str) -> bool:
        """Whether a site with no catalogue has blocked or deleted this item."""
        return item_id in self._blocked or item_id in self._deleted

    def on_offer(self, item_id: str) -> Item | None:
        """Without its attributes and its filing."""
        if item_id not in self._at_hand:
            if len(self._at_hand) >= _AT_HAND:
                self._at_hand.clear()
            item = self.item(item_id)
            offered = item and self._may_offer(item) and replace(item, attributes={}, features=None)
            self._at_hand[item_id] = offered or None
        return self._at_hand[item_id]

    def product_of(self, item_id: str) -> str:
        """The item that has this id, or else this variant."""
        product = self._variants.products.get(item_id)
        return product if product and not self._is_listed(item_id) else item_id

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

    def note(self, records: Iterable[tuple[bytes | None, bytes | None]]) -> None:
        """Take in records of the topic, or those that this process has just sent to it."""
        shelved, blocks, changed = dict[int, bytes](), list[str](), False
        for key, value in records:
            record = parse_record(key, value)
            if isinstance(record, Malformed):
                continue
            item_id = record.item_id
            self._at_hand.pop(item_id, None)
            if isinstance(record, Item):
                changed |= self._list(record)
                shelved[self._features.rows[item_id]] = value or b""
            elif isinstance(record, Blocking):
                (self._blocked.add if record.blocked else self._blocked.discard)(item_id)
                blocks.append(item_id)
            elif self._is_listed(item_id):
                self._list(Item(item_id, in_stock=False))
                row, changed = self._features.rows[item_id], True
                self._listed[row], shelved[row] = False, b""
            elif not self.has_had_items():
                self._deleted.add(item_id)
        self._shelf.put(shelved)
        for item in filter(None, map(self.item, blocks)):
            changed |= self._list(item)
        if changed:
            self._changed.set()
            if not self._index.item_ids:  # an empty one would give wrong answers
                self._indexed.clear()

    async def follow(self) -> None:
        async with aclosing(changes(self._site, CATALOG, self._offset)) as batches:
            async for records in batches:
                for start in range(0, len(records), _AT_ONCE):
                    self.note((it.key, it.value) for it in records[start : start + _AT_ONCE])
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
                await self._let_a_load_end()

    async def _let_a_load_end(self) -> None:
        """An index made in the midst of it would be out of date at once."""
        for _ in range(_LOAD_LOOKS):
            if self._offset - self._looked_at < LOAD_PACE:
                return
            self._looked_at = self._offset
            await asyncio.sleep(1)

    def _new_index(self, filtered_by: list[str]) -> SearchIndex:
        index = SearchIndex(self._features)
        index.finder.make_ready(filtered_by)
        return index

    def _list(self, item: Item) -> bool:
        changed = self._features.put(item, offered=self._may_offer(item))
        if (row := self._features.rows[item.item_id]) < len(self._listed):
            self._listed[row] = True
        else:
            self._listed.append(True)
        self._variants.put(item)
        return changed

    def _is_listed(self, item_id: str) -> bool:
        row = self._features.rows.get(item_id)
        return row is not None and bool(self._listed[row])

    def _may_offer(self, item: Item) -> bool:
        return item.is_in_stock() and item.item_id not in self._blocked
