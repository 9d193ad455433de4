"""The catalogue as its topic has it now, and an index of it that may lag behind."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import aclosing
from typing import NoReturn

from streams.items import Item, block_key, items_in, products_by_variant
from streams.searchable import Searchable
from streams.settings import Site
from streams.store.reading import apply_records, mirror
from streams.store.topics import Topic
from streams.web.gathering import PATIENCE


class Stock:
    def __init__(self, site: Site) -> None:
        self._site, self._records = site, dict[bytes, bytes]()
        self._index, self._products = Searchable([]), dict[str, str]()
        self.loaded, self._changed, self._indexed = (asyncio.Event() for _ in range(3))

    def is_empty(self) -> bool:
        return not self._records

    def item(self, item_id: str) -> Item | None:
        return next(items_in([self._records.get(item_id.encode(), b"")]), None)

    def is_blocked(self, item_id: str) -> bool:
        return block_key(item_id) in self._records

    def on_offer(self, item_id: str) -> Item | None:
        item = self.item(item_id)
        return item if item and item.is_in_stock() and not self.is_blocked(item_id) else None

    def product_of(self, item_id: str) -> str:
        """The item that has this id, or else this variant."""
        return self._products.get(item_id, item_id)

    async def index(self) -> Searchable:
        if not self._indexed.is_set():
            await asyncio.wait_for(self._indexed.wait(), PATIENCE)
        return self._index

    def latest_index(self) -> Searchable:
        return self._index

    def note(self, records: Mapping[bytes, bytes | None]) -> None:
        """Take in what this process has sent, without waiting to read it back."""
        apply_records(self._records, records.items())

    async def follow(self) -> None:
        async with aclosing(mirror(self._site, Topic.CATALOG)) as tables:
            async for self._records in tables:
                if not self._index.item_ids:  # an empty one would give wrong answers
                    self._indexed.clear()
                self.loaded.set()
                self._changed.set()

    async def keep_indexed(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            began = time.monotonic()
            self._index, self._products = await asyncio.to_thread(_indexed, self._records.copy())
            self._indexed.set()
            await asyncio.sleep(2 * (time.monotonic() - began))  # requests need the time too


def _indexed(records: dict[bytes, bytes]) -> tuple[Searchable, dict[str, str]]:
    items = list(items_in(records.values()))
    offered = (it for it in items if it.is_in_stock() and block_key(it.item_id) not in records)
    return Searchable(offered), products_by_variant(items)
