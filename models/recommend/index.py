"""Maps stable keys to a process's own array slots. Slot 0 stands for anything unknown."""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel

ENTRY = np.dtype([("key", "i8"), ("slot", "i8")])


def build_index(keys: Array, capacity: int) -> Array:
    """Return an index with room for `capacity` keys, a power of two, that holds `keys[1:]`."""
    index = np.zeros(2 * capacity, ENTRY)
    insert(index, keys[1:].astype(np.int64), 1)
    return index


@kernel
def _probe(index: Array, key: int) -> int:
    at = key & (len(index) - 1)
    while index[at].key != key and index[at].slot != 0:
        at = (at + 1) & (len(index) - 1)
    return at


@kernel
def slot_of(index: Array, key: int) -> int:
    return int(index[_probe(index, key)].slot)


@entry_kernel
def insert(index: Array, keys: Array, first_slot: int) -> None:
    for offset, key in enumerate(keys):
        entry = index[_probe(index, key)]
        entry.key, entry.slot = key, first_slot + offset
