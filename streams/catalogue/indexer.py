"""Makes the index of facets anew, in the background, after the catalogue has changed."""

import asyncio
import ctypes
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.catalogue.loads import LoadWatch
from trodden.streams.schemas.events import milliseconds_now

_INDEX_WAIT = 3  # seconds
_EXPIRY_WAIT = 60  # seconds for which an index keeps expired items, which searches pass over
_LARGE = 100_000  # items, whose indexing leaves tens of megabytes behind


def release_memory() -> None:
    """The C library of most Linux systems keeps what has been freed, unless it is told."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Indexer:
    def __init__(
        self, new_index: Callable[[list[str]], SearchIndex], offset: Callable[[], int]
    ) -> None:
        """`offset` says how far the catalogue's topic has been read."""
        self._new_index, self._load = new_index, LoadWatch(offset)
        self.latest, self._filtered_by = SearchIndex([]), set[str]()
        self._changed, self.indexed = asyncio.Event(), asyncio.Event()

    async def index(self, filtered_by: Iterable[str]) -> SearchIndex:
        async with asyncio.timeout(_INDEX_WAIT):
            await self.indexed.wait()
            while unready := self.latest.finder.unready(filtered_by):
                if not unready <= self._filtered_by:
                    self._filtered_by |= unready
                    self._changed.set()
                await asyncio.sleep(0.01)
        return self.latest

    def note_change(self) -> None:
        self._changed.set()
        if not self.latest.item_ids:  # an empty one would give wrong answers
            self.indexed.clear()

    async def keep_indexed(self) -> NoReturn:
        while True:
            self._changed.clear()
            began = time.monotonic()
            self.latest = await asyncio.to_thread(self._new_index, [*self._filtered_by])
            if self.latest.item_ids or not self._changed.is_set():
                self.indexed.set()
            if len(self.latest.item_ids) >= _LARGE:
                await asyncio.to_thread(release_memory)
            await asyncio.sleep(2 * (time.monotonic() - began))  # requests need the time too
            until_expiry = max(self.latest.first_expiry - milliseconds_now(), 0) / 1000
            with suppress(TimeoutError):
                async with asyncio.timeout(until_expiry + _EXPIRY_WAIT):
                    await self._changed.wait()
            if self.latest.item_ids:  # one made during a load would be out of date at once
                await self._load.wait_for_end()
