"""A model's item ids, by key. A million of them take a seventh of the room that a dict would."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from trodden.models import packed
from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.recommend.hashing import add_to_index, keys_of, new_index, row_of


class ItemIds(Mapping[int, str]):
    """They are in the order of their rows. Key 0 has row 0 and the id "".

    The latest are in a dict too, so in a small model a look-up goes no further.
    """

    def __init__(self, index: Array) -> None:
        self.index = index  # the model's, which keeps it up to date
        self.by_row, self._latest = packed.PackedList([""]), {0: ""}

    def __len__(self) -> int:
        return len(self.by_row)

    def __iter__(self) -> Iterator[int]:
        yield from keys_of(self.by_row).tolist()

    def __getitem__(self, key: int) -> str:
        if (item_id := self.get(key)) is None:
            raise KeyError(key)
        return str(item_id)

    def __contains__(self, key: Any) -> bool:
        return key in self._latest or self.get(key) is not None

    def get(self, key: int, default: Any = None) -> Any:
        if (item_id := self._latest.get(key)) is not None:
            return item_id
        row = find_row(self.index, key)
        return self.by_row[row] if row or not key else default

    def of(self, keys: Array) -> list[str]:
        """An unknown key has the id ""."""
        earlier, found = len(self) - len(self._latest), [""] * len(keys)
        if earlier:
            rows = rows_of(self.index, keys.astype(np.int64))
            found = self.by_row.take(np.where(rows < earlier, rows, 0))
        return list(map(self._latest.get, keys.tolist(), found))

    def extend(self, keys: Array, item_ids: Sequence[str]) -> None:
        """They must be new, and in the index already."""
        self.by_row.extend(item_ids)
        if len(self._latest) + len(item_ids) <= packed.LOOSE:
            self._latest.update(zip(keys.tolist(), item_ids, strict=True))
        else:
            self.by_row.pack()
            self._latest = {}


def find_row(index: Array, key: int) -> int:
    """What `row_of` finds. A call of a kernel costs more, and lets another thread take over."""
    last = len(index) - 1
    found, row = index.item(at := key & last)
    while row and found != key:
        found, row = index.item(at := at + 1 & last)
    return int(row)


def grown_index(index: Array, entries: int) -> Array:
    """Itself, if it has room for so many. Its rows must be all from 1 up to some number."""
    if 2 * entries <= len(index):
        return index
    rows, grown = index["row"], new_index(1 << (entries - 1).bit_length())
    keys = np.zeros(rows.max() + 1, np.int64)
    keys[rows] = index["key"]
    add_to_index(grown, keys[1:], 1)
    return grown


@entry_kernel
def rows_of(index: Array, keys: Array) -> Array:
    rows = np.empty(len(keys), np.int64)
    for at, key in enumerate(keys):
        rows[at] = row_of(index, key)
    return rows
