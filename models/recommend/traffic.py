"""Counts a transition into the model's rows and popularity."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.prefetch import prefetch
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.mixing import mix
from trodden.models.recommend.popularity import (
    HALF_LIVES,
    LONG,
    MEDIUM,
    faded_ticks,
    follow_trend,
    nominate,
    warm,
)
from trodden.models.recommend.rows import count
from trodden.models.recommend.tables import PAIR_ROWS, Tables

WINDOW = 6  # how many earlier views of the session count as near
_PAIR_WAYS = 4

# A view, with the session's items before it: the latest first, 0 where there were none.
# It counts as `amount` views, which is less than one if a slate had made it likelier.
TRANSITION = np.dtype(
    [("item", "<i8"), ("before", "<i8", WINDOW), ("amount", "<f4"), ("revisit", "?")]
)


@entry_kernel
def observe_all(tables: Tables, transitions: Array) -> None:
    for transition in transitions:
        observe(tables, transition)


@kernel
def observe(tables: Tables, transition: Record) -> None:
    slot = slot_of(tables.item_index, transition.item)
    if slot == 0:
        return
    tables.ticks[0] += 1
    tick, amount = tables.ticks[0], transition.amount
    _count_view(tables, slot, amount, transition.revisit)
    for distance in range(WINDOW):
        earlier = slot_of(tables.item_index, transition.before[distance])
        if earlier == 0 or earlier == slot:
            continue
        row = _claim_row(tables, earlier)
        if distance == 0:
            count(tables.next_rows[row], slot, amount, tick)
            tables.items[earlier].retreats += amount * transition.revisit
        else:
            count(tables.later_rows[row], slot, amount / np.sqrt(distance), tick)
        count(tables.earlier_rows[_claim_row(tables, slot)], earlier, amount / (distance + 1), tick)
    if transition.before[1] != 0:
        pair = _claim_pair(tables, transition.before[1], transition.before[0])
        count(tables.pair_rows[pair], slot, amount, tick)


@kernel
def _claim_row(tables: Tables, slot: int) -> int:
    item = tables.items[slot]
    if item.row == 0:
        tables.last_row[0] += 1
        item.row = tables.last_row[0]
    return int(item.row)


@kernel
def _count_view(tables: Tables, slot: int, amount: float, revisit: bool) -> None:
    item, tick = tables.items[slot], tables.ticks[0]
    if item.views == 0 and not item.listed:
        item.arrived = tick
    if item.views > 1e5:  # a much larger float32 would drop small amounts
        item.views /= 2
        item.revisits /= 2
        item.retreats /= 2
    item.views += amount
    item.revisits += amount * revisit
    item.last_viewed = tick
    warm(item, amount, tick)
    if item.concepts[0] != 0:
        usual = faded_ticks(MEDIUM, tick) / faded_ticks(LONG, tick)
        for concept in item.concepts:
            if concept != 0:
                follow_trend(tables.concepts[concept], amount, tick, usual)
    promote(tables, slot)


@kernel
def promote(tables: Tables, slot: int) -> None:
    """Offer an item to the leaders of the site and of each of its concepts."""
    item = tables.items[slot]
    for scale in range(len(HALF_LIVES)):
        nominate(tables.trending[scale], slot, item.heat[scale])
    for concept in item.concepts:
        if concept != 0:
            nominate(tables.concepts[concept].leaders, slot, item.heat[MEDIUM])


@kernel
def find_pair(tables: Tables, first: int, second: int) -> int:
    """The row of what followed these two items in a row, or the empty row 0."""
    key = mix(first, second)
    for row in _rows_for(key):
        if tables.pair_keys[row] == key:
            return row
    return 0


@kernel
def prefetch_pair(tables: Tables, first: int, second: int) -> None:
    start = _rows_for(mix(first, second)).start
    prefetch(tables.pair_keys, start)
    prefetch(tables.pair_rows, start)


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
    for candidate in _rows_for(key):
        row = tables.pair_rows[candidate]
        worth = row.total / (1 + tables.ticks[0] - row.updated)
        if worth < least:
            found, least = candidate, worth
    row = tables.pair_rows[found]
    tables.pair_keys[found] = key
    row.total = row.recent_total = 0
    row.items[:], row.counts[:], row.recent[:] = 0, 0, 0
    return found
