"""The catalogue as its topic has it now, and an index of it that may lag behind."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import aclosing
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from aiokafka import ConsumerRecord
from msgspec.structs import replace

from trodden.models.arrivals import is_current
from trodden.models.placements.attributes import Attribute
from trodden.models.placements.table import ItemTable
from trodden.streams.catalogue.index import AttributeColumns, SearchIndex
from trodden.streams.catalogue.indexer import Indexer
from trodden.streams.catalogue.loads import LoadWatch
from trodden.streams.catalogue.offers import Offers
from trodden.streams.catalogue.records import CompressedRecords, EmbeddedRecords, RecordNumbers
from trodden.streams.catalogue.words.index import WordIndex
from trodden.streams.config.site import Site
from trodden.streams.schemas.events import milliseconds_now
from trodden.streams.schemas.items import (
    Blocking,
    Item,
    Malformed,
    Variants,
    decode_item,
    parse_record,
)
from trodden.streams.store.kafka.consumer import changes, read_to_end
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import CATALOG

_AT_ONCE = 256  # records taken in between two iterations of the event loop
_CACHED = 30_000  # items kept decoded
_LEAST_DELETED = 1 / 4  # of the rows. Every column is copied, so fewer are not worth reclaiming
_SAVED = (
    *("_offset", "_columns", "_variants", "table", "_records", "numbers"),
    *("_has_embeddings", "_blocked", "_deleted"),
)

_Record: TypeAlias = tuple[bytes | None, bytes | None]  # a key and a value


class CatalogueView:
    def __init__(self, site: Site) -> None:
        self._site, self._offset = site, 0
        self._columns, self._variants = AttributeColumns(), Variants()
        self.table, self._changed_rows = ItemTable(self._columns), list[int]()
        self._is_outdated = False  # the index, by the records that are being taken in
        self._reading = asyncio.Lock()
        self._records, self.numbers = CompressedRecords(), RecordNumbers()
        self._embedded, self._has_embeddings, self._sent_offset = EmbeddedRecords(site), False, 0
        self.words, self._blocked = WordIndex(self._records), set[str]()
        self._deleted = set[str]()  # it matters only until there is a first item
        self._cache: dict[str, Item | None] = {}
        self.offers = Offers(self.item)
        self._indexer = Indexer(self._new_index, lambda: self._offset)
        self.on_change: Callable[[str], None] | None = None  # is told the id of each record
        self.loaded = asyncio.Event()

    @property
    def columns(self) -> AttributeColumns:
        """To be read only. Others take their place when rows are reclaimed."""
        return self._columns

    @property
    def offset(self) -> int:
        return self._offset

    @property
    def sent_offset(self) -> int:
        return self._sent_offset

    async def reach(self, offset: int) -> None:
        """Wait until it has taken in the topic's records before this offset."""
        while self._offset < offset:
            await asyncio.sleep(0.002)

    def has_had_items(self) -> bool:
        return self.numbers.has_had_any()

    def item_ids(self) -> list[str]:
        return list(compress(self._columns.item_ids, self.numbers.by_row))

    def item(self, item_id: str) -> Item | None:
        """Without its embedding."""
        number = self._number_of(item_id)
        return decode_item(self._records.record(number)) if number else None

    async def whole_item(self, item_id: str) -> Item | None:
        """It waits for Kafka if the item has an embedding."""
        if self._has_embeddings:  # only the topic tells the offsets of what was just sent
            await self.reach(self._sent_offset)
        return await self._embedded.fetch(item_id) or self.item(item_id)

    def lacks(self, item_id: str) -> bool:
        """Whether there is a catalogue, and it has neither such an item nor such a variant."""
        is_known = self._number_of(item_id) or item_id in self._variants.products
        return not is_known and self.has_had_items()

    def is_blocked(self, item_id: str) -> bool:
        return item_id in self._blocked

    def on_offer(self, item_id: str) -> Item | None:
        """If it may be shown now. It is without its attributes, features and embedding."""
        if item_id not in self._cache:
            if len(self._cache) >= _CACHED:
                self._cache.clear()
            item = self.item(item_id)
            offered = item and self._may_offer(item) and replace(item, attributes={}, features=None)
            self._cache[item_id] = offered or None
        item = self._cache[item_id]
        return item if item and is_current(item, milliseconds_now()) else None

    def product_of(self, item_id: str) -> str:
        """The item that has this id, or else this variant."""
        product = self._variants.products.get(item_id)
        return product if product and not self._number_of(item_id) else item_id

    async def index(self, filtered_by: Iterable[str] = ()) -> SearchIndex:
        """One that has the catalogue, and is ready for filters on these columns."""
        return await self._indexer.index(filtered_by)

    async def read_attributes(self, names: Iterable[str]) -> None:
        """Have the table ready for rules on these, without holding up other requests."""
        for name in names:
            async with self._reading:
                if not self.table.has_read({name}):
                    prepared = await asyncio.to_thread(Attribute, name, self._columns.cells(name))
                    self.table.read(name, prepared)

    def latest_index(self) -> SearchIndex:
        return self._indexer.latest

    def apply_sent(self, records: Iterable[_Record], end: int) -> None:
        """Take in records that this process has just sent to the topic, before the offset `end`."""
        self._sent_offset = max(self._sent_offset, end)
        if self._offset < end:
            self.apply(records)

    def apply(self, records: Iterable[_Record], offsets: Iterable[int] = ()) -> None:
        """Take in records of the topic."""
        stored, blocks = dict[int, bytes](), list[str]()
        for (key, value), offset in zip(records, chain(offsets, repeat(None)), strict=False):
            record = parse_record(key, value)
            if isinstance(record, Malformed):
                continue
            item_id = record.item_id
            self._cache.pop(item_id, None)
            self.offers.update(item_id, record if isinstance(record, Item) else None)
            if self.on_change:
                self.on_change(item_id)
            if is_embedded := isinstance(record, Item) and bool(record.embedding):
                self._has_embeddings = True
            if offset is not None and not isinstance(record, Blocking):
                self._embedded.put(item_id, offset if is_embedded else None)
            if isinstance(record, Item):
                if is_embedded:
                    value = encode(replace(record, embedding=()))
                stored[self._upsert(record)] = value or b""
            elif isinstance(record, Blocking):
                (self._blocked.add if record.blocked else self._blocked.discard)(item_id)
                blocks.append(item_id)
            elif number := self._number_of(item_id):
                self._delete(item_id)
                self._is_outdated, stored[number] = True, b""
            elif not self.has_had_items():
                self._deleted.add(item_id)
        self._records.put(stored)
        self.words.note(stored)
        for item in filter(None, map(self.item, blocks)):
            self._upsert(item)
        self.table.update(self._changed_rows)
        self._changed_rows.clear()
        if not self.has_had_items():
            self.table.withdraw(self._blocked | self._deleted)
        if self._is_outdated:
            self._is_outdated = False
            self._reclaim_rows()
            self._indexer.note_change()

    async def follow(self) -> None:
        async with aclosing(changes(self._site, CATALOG, self._offset)) as batches:
            async for records in batches:
                await self._take_in(records)
                if not records:
                    self.loaded.set()

    async def catch_up(self) -> None:
        async for records in read_to_end(self._site, {CATALOG: self._offset}):
            await self._take_in(records)

    async def saved(self, words_folder: Path) -> dict[str, Any]:
        """What to pickle. Only for a view that has done nothing but resume and catch up."""
        parts = {"words": await self.words.saved(words_folder), "embedded": self._embedded.offsets}
        return parts | {name: getattr(self, name) for name in _SAVED}

    def resume(self, saved: dict[str, Any], words_folder: Path) -> None:
        """Only for a new view."""
        vars(self).update({name: saved[name] for name in _SAVED})
        self.words, self._embedded.offsets = WordIndex(self._records), saved["embedded"]
        self.words.resume(saved["words"], words_folder)

    async def keep_indexed(self) -> NoReturn:
        await self.loaded.wait()
        await self._indexer.keep_indexed()

    async def keep_words_indexed(self, model_size: Callable[[], int] = lambda: 0) -> NoReturn:
        """A load lasts for as long as the model grows too."""
        await self._indexer.indexed.wait()  # which every search needs, so it goes first
        await self.words.keep_indexed(LoadWatch(lambda: self._offset + model_size()))

    async def _take_in(self, records: list[ConsumerRecord]) -> None:
        for start in range(0, len(records), _AT_ONCE):
            some = records[start : start + _AT_ONCE]
            self.apply(((it.key, it.value) for it in some), (it.offset for it in some))
            self._offset = some[-1].offset + 1
            await asyncio.sleep(0)

    def _new_index(self, filtered_by: list[str]) -> SearchIndex:
        version = self.table.version  # first, since rows may be reclaimed meanwhile
        index = SearchIndex(self._columns, milliseconds_now(), version)
        index.finder.make_ready(filtered_by)
        return index

    def _upsert(self, item: Item) -> int:
        """Return the number of its record."""
        row, changed = self._columns.put(item, offered=self._may_offer(item))
        self._variants.put(item)
        if changed or not self._columns.searchable[row]:  # a slate may have what searches lack
            self._changed_rows.append(row)
        self._is_outdated |= changed
        return self.numbers.add(row)

    def _delete(self, item_id: str) -> None:
        self._upsert(Item(item_id, in_stock=False))  # which has no cells and no variants
        self.words.hide(self._number_of(item_id))
        self.numbers.remove(self._columns.rows[item_id])

    def _reclaim_rows(self) -> None:
        """Any index, made or in the making, keeps the old columns, which then change no more."""
        if self.numbers.count < (1 - _LEAST_DELETED) * len(self.numbers.by_row):
            kept = bytes(map(bool, self.numbers.by_row))
            self._columns = self._columns.compacted(kept)
            self.numbers.compact()
            self.table = self.table.compacted(self._columns, kept)

    def _number_of(self, item_id: str) -> int:
        row = self._columns.rows.get(item_id)
        return 0 if row is None else self.numbers.by_row[row]

    def _may_offer(self, item: Item) -> bool:
        return item.is_in_stock() and item.item_id not in self._blocked
