"""Counts each view into the neighbour lists of the items before it, and into popularity.

The lists are bounded, which keeps the work for a view the same for any size of catalogue.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.recommend.hashing import mix, row_of
from trodden.models.recommend.retrieval.popularity import BRIEF, count_view
from trodden.models.recommend.retrieval.trending import count_activity
from trodden.models.recommend.tables import PAIR_ROWS, Tables

WINDOW = 6  # how many earlier views of the session count as near
RECENT_HALF_LIFE = 4000.0  # views of the whole site

_HALVE_AT = 2048.0  # so that old counts give way and none can overflow
_RECENT_WORTH = 2.0  # how many old counts a fresh one is worth when an entry must go
_PAIR_WAYS = 4  # rows that one pair of items may use

# A view, with the session's items before it: the latest first, 0 where there were none.
# It counts as `amount` views, which is less than one if a slate had made it likelier.
TRANSITION = np.dtype(
    [
        ("item", "<i8"),
        ("time", "<i8"),
        ("before", "<i8", WINDOW),
        ("amount", "<f4"),
        ("revisit", "?"),
    ]
)


@kernel
def observe(tables: Tables, transition: Record) -> None:
    item = row_of(tables.item_index, transition.item)
    if item == 0:
        return
    tables.ticks[0] += 1
    tick, amount = tables.ticks[0], transition.amount
    count_view(tables, item, amount, transition.revisit, BRIEF)
    count_activity(tables, item, transition.time, 1.0)
    for distance in range(WINDOW):
        earlier = row_of(tables.item_index, transition.before[distance])
        if earlier == 0 or earlier == item:
            continue
        row = _claim_lists(tables, earlier)
        if distance == 0:
            count(tables.successors[row], item, amount, tick)
            tables.items[earlier].retreats += amount * transition.revisit
        else:
            count(tables.later[row], item, amount / np.sqrt(distance), tick)
        count(tables.earlier[_claim_lists(tables, item)], earlier, amount / (distance + 1), tick)
    if transition.before[1] != 0:
        pair = _claim_pair(tables, transition.before[1], transition.before[0])
        count(tables.pair_successors[pair], item, amount, tick)


@kernel
def decay_of(neighbours: Record, tick: int) -> np.float32:
    """The factor by which the list's recent counts have decayed since it was last updated."""
    # The bound keeps products clear of denormal numbers, which are very slow.
    return np.float32(np.exp2(max((neighbours.updated - tick) / RECENT_HALF_LIFE, -40.0)))


@kernel
def count(neighbours: Record, item: int, amount: float, tick: int) -> None:
    """Add to an item's counts. In a full list, a new item replaces the weakest entry."""
    items, counts, recent = neighbours.items, neighbours.counts, neighbours.recent
    decay, keep = decay_of(neighbours, tick), np.float32(0.5 if neighbours.total > _HALVE_AT else 1)
    at = -1
    for entry in range(len(items)):
        recent[entry] = recent[entry] * decay if recent[entry] > 1e-12 else 0
        counts[entry] *= keep
        at = max(at, entry if items[entry] == item else -1)
    if at < 0:
        at = _weakest(neighbours)
        items[at], counts[at], recent[at] = item, 0, 0
    counts[at] += amount
    recent[at] += amount
    neighbours.total = neighbours.total * keep + amount
    neighbours.recent_total = neighbours.recent_total * decay + amount
    neighbours.updated = tick


@kernel
def _weakest(neighbours: Record) -> int:
    # Strength and place share one integer, so the search is a minimum that vectorises.
    least = np.int32(2**31 - 1)
    for entry in range(len(neighbours.items)):
        recent = np.float32(_RECENT_WORTH) * neighbours.recent[entry]
        strength = np.float32(neighbours.counts[entry] + recent)
        least = min(least, np.int32(strength.view(np.int32) & ~0xFF | entry))
    return int(least & 0xFF)


@kernel
def _claim_lists(tables: Tables, row: int) -> int:
    item = tables.items[row]
    if item.neighbours == 0:
        tables.last_neighbours[0] += 1
        item.neighbours = tables.last_neighbours[0]
    return int(item.neighbours)


@kernel
def find_pair(tables: Tables, first: int, second: int) -> int:
    """The row of what followed these two items in a row, or the empty row 0."""
    key = mix(first, second)
    for row in _rows_for(key):
        if tables.pair_keys[row] == key:
            return row
    return 0


@kernel
def prefetch_lists(tables: Tables, item_key: int) -> None:
    lists = tables.items[row_of(tables.item_index, item_key)].neighbours
    if lists != 0:
        prefetch(tables.successors, lists)
        prefetch(tables.later, lists)
        prefetch(tables.earlier, lists)


@kernel
def prefetch_pair(tables: Tables, first: int, second: int) -> None:
    start = _rows_for(mix(first, second)).start
    prefetch(tables.pair_keys, start)
    prefetch(tables.pair_successors, start)


@kernel
def _rows_for(key: int) -> range:
    start = 1 + key % (PAIR_ROWS - _PAIR_WAYS)
    return range(start, start + _PAIR_WAYS)


@kernel
def _claim_pair(tables: Tables, first: int, second: int) -> int:
    """Like `find_pair`, but a new pair takes over the stalest row that it may use."""
    found = find_pair(tables, first, second)
    if found != 0:
        return found
    key, least = mix(first, second), np.inf
    for row in _rows_for(key):
        neighbours = tables.pair_successors[row]
        worth = neighbours.total / (1 + tables.ticks[0] - neighbours.updated)
        if worth < least:
            found, least = row, worth
    neighbours = tables.pair_successors[found]
    tables.pair_keys[found] = key
    neighbours.total = neighbours.recent_total = 0
    neighbours.items[:], neighbours.counts[:], neighbours.recent[:] = 0, 0, 0
    return found
