"""Walks the catalogue in the order of its items' keys, which is the same in every process."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from trodden.models.arrays import Array
from trodden.models.recommend.hashing import bits_of, keys_of
from trodden.streams.catalogue.view import CatalogueView

Cursor = Annotated[str, Meta(pattern=r"^([0-9a-f]{16})?$(?!\n)")]  # the last item's key, or none


def cursor_after(item_id: str) -> str:
    return f"{bits_of(item_id):016x}"


class KeyOrder:
    """It is worked out when it is first needed, and after that only for new rows."""

    def __init__(self, catalogue: CatalogueView) -> None:
        self._catalogue, self._sorting = catalogue, asyncio.Lock()
        self._item_ids: Sequence[str] = []
        self._keys: Array = np.empty(0, np.uint64)  # in rising order
        self._rows: Array = np.empty(0, np.int64)  # of each

    async def after(self, cursor: Cursor) -> Iterator[str]:
        """The ids that follow, some of which may be those of deleted items."""
        async with self._sorting:
            if (item_ids := self._catalogue.columns.item_ids) is not self._item_ids:  # renumbered
                self._item_ids, self._keys, self._rows = item_ids, self._keys[:0], self._rows[:0]
            if len(self._rows) < len(item_ids):
                self._keys, self._rows = await asyncio.to_thread(self._sorted)
        start = self._keys.searchsorted(np.uint64(int(cursor, 16)), "right") if cursor else 0
        return map(item_ids.__getitem__, self._rows[start:])

    def _sorted(self) -> tuple[Array, Array]:
        new = range(len(self._rows), len(self._item_ids))
        # Unlike map, a generator lets the event loop's thread run meanwhile.
        keys = np.append(self._keys, keys_of(self._item_ids[row] for row in new).view(np.uint64))
        order = np.argsort(keys, kind="stable")  # which is quick on what is nearly sorted
        return keys[order], np.append(self._rows, np.arange(new.start, new.stop))[order]
