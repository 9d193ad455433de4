"""A visitor's long-term memory: some hundreds of items that they have viewed or bought.

It outlasts sessions. An idle visitor stores no history, and gets it back from here.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend.hashing import low_bits, row_of_low_bits
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.record import HISTORY, MEMORY

DAY = 86_400_000  # milliseconds
_VERBATIM = 8  # of the latest entries. An earlier one gives way to its repeat
_LAST_DAY = 2**16 - 1


@kernel
def remember(visitor: Record, item_key: int, day: int, bought: bool, overtaken: int) -> None:
    """Add an entry, before those of later days and before the last `overtaken`."""
    memory, item, day = visitor.memory, low_bits(item_key), min(day, _LAST_DAY)
    for at in range(visitor.memory_held - (0 if bought else _VERBATIM)):
        if memory[at].item == item and memory[at].bought == bought:
            if memory[at].day > day:
                return
            _forget(visitor, at)
            break
    if visitor.memory_held == MEMORY:
        _forget(visitor, _least_needed(visitor))
    at = held = int(visitor.memory_held)
    while at > 0 and (memory[at - 1].day > day or at > held - overtaken):
        memory[at] = memory[at - 1]
        at -= 1
    memory[at].item, memory[at].day, memory[at].bought = item, day, bought
    visitor.memory_held += 1


@kernel
def _least_needed(visitor: Record) -> int:
    """The oldest view, unless purchases fill nearly all of the memory."""
    for at in range(MEMORY - HISTORY):
        if not visitor.memory[at].bought:
            return at
    return 0


@kernel
def _forget(visitor: Record, place: int) -> None:
    visitor.memory_held -= 1
    for at in range(place, visitor.memory_held):
        visitor.memory[at] = visitor.memory[at + 1]


@kernel
def remembers(visitor: Record, item_key: int, bought: bool) -> bool:
    found = False
    for entry in visitor.memory[: visitor.memory_held]:
        found |= (entry.item == low_bits(item_key)) & (entry.bought == bought)
    return found


@kernel
def recall(tables: Tables, visitor: Record) -> None:
    """Fill the history from the memory, apart from the open session's part of it."""
    filled = skipped = min(visitor.depth, HISTORY)
    for at in range(visitor.memory_held - 1, -1, -1):
        if filled == HISTORY:
            break
        if not visitor.memory[at].bought:
            if skipped == 0:
                visitor.history[filled] = _key_of(tables, visitor.memory[at].item)
                filled += 1
            skipped = max(skipped - 1, 0)


@kernel
def _key_of(tables: Tables, item: int) -> int:
    """Of an item that the model does not know, the low bits must do."""
    row = row_of_low_bits(tables.item_index, item)
    return int(tables.items[row].key if row else np.int64(item))


@entry_kernel
def remembered_keys(tables: Tables, visitor: Record, bought: bool) -> Array:
    """Of the purchases or else the views, the latest first."""
    keys, count = np.zeros(visitor.memory_held, np.int64), 0
    for at in range(visitor.memory_held - 1, -1, -1):
        keys[count] = _key_of(tables, visitor.memory[at].item)
        count += visitor.memory[at].bought == bought
    return keys[:count]
