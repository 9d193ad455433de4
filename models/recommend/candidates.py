"""Pools the items that the model's rows suggest, and shortlists the most promising."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.prefetch import prefetch
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.newcomers import is_late, is_newcomer
from trodden.models.recommend.rows import fading
from trodden.models.recommend.signal import ROW_SIGNALS, Signal
from trodden.models.recommend.standing import bars_in_force
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.terms import postings_of, prefetch_postings
from trodden.models.recommend.traffic import WINDOW, find_pair
from trodden.models.recommend.visitor import CANDIDATES, HISTORY
from trodden.models.recommend.workspace import Workspace

_PRIOR_COUNT = 1.0  # a row with little in it is trusted less
_SESSION_FADE, _VISIT_FADE = 0.7, 0.2  # from view to view, and from a session to the one before
_ALIKE, _ALIKE_AND_NEW = 0.1, 1.0  # the promise of a perfect likeness
_TRODDEN = 20  # times that an item has been followed
_CERTAIN = 1e6


@kernel
def gather(tables: Tables, work: Workspace, visitor: Record, served: Array, live: bool) -> None:
    """Fill the workspace's shortlist. It never holds the current item, always the served ones."""
    scratch = work.scratch[0]
    for position in range(HISTORY):
        scratch.history[position] = slot_of(tables.item_index, visitor.history[position])
    _prefetch_sources(tables, scratch)
    _clear(work)
    _offer_current_rows(tables, work, visitor)
    _offer_session_rows(tables, work, visitor)
    _offer_history(work, visitor)
    _offer_leaders(tables, work)
    _offer_alike(tables, work)
    bars = bars_in_force(tables, live)
    for place in range(scratch.pooled + 1):
        scratch.promise[place] *= not tables.bars[scratch.pool[place]] & bars
    for key in visitor.bought:
        scratch.promise[work.places[slot_of(tables.item_index, key)]] = 0
    for key in served:
        scratch.promise[place_of(work, slot_of(tables.item_index, key))] += _CERTAIN
    scratch.promise[0] = scratch.promise[work.places[scratch.history[0]]] = 0
    _shortlist(scratch)
    for candidate in range(scratch.chosen):
        prefetch(tables.items, scratch.pool[scratch.shortlist[candidate]])


@kernel
def _prefetch_sources(tables: Tables, scratch: Record) -> None:
    for position in range(WINDOW):
        at = tables.items[scratch.history[position]].row
        prefetch(tables.next_rows, at)
        prefetch(tables.later_rows, at)
        prefetch(tables.earlier_rows, at)
    for key in tables.terms[scratch.history[0]].keys:
        prefetch_postings(tables.postings, key)


@kernel
def _clear(work: Workspace) -> None:
    scratch = work.scratch[0]
    used = np.uint64(scratch.pooled + 1)
    for place in range(used):
        work.places[scratch.pool[place]] = 0
    for place in range(used):  # on its own, this loop becomes two calls of memset
        scratch.promise[place] = 0
        for signal in range(ROW_SIGNALS):
            scratch.evidence[place, signal] = 0
    scratch.pooled = 0


@kernel
def place_of(work: Workspace, item: int) -> np.uint64:
    """The item's place in the pool, which it joins if need be. Free of unpredictable branches."""
    scratch = work.scratch[0]
    place = work.places[np.uint32(item)]
    joins = (place == 0) & (item != 0)
    scratch.pooled = pooled = scratch.pooled + joins
    place = np.uint64(place + joins * pooled)
    work.places[np.uint32(item)], scratch.pool[place] = place, item
    return np.uint64(place)


@kernel
def _offer_row(
    work: Workspace, row: Record, tick: int, share: int, recent: int, weight: float, trust: float
) -> None:
    """Add `weight` times each entry's shares to two signals, and `trust` of that to its promise."""
    scratch = work.scratch[0]
    fade = fading(row, tick)
    per_count = np.float32(weight / (row.total + _PRIOR_COUNT))
    per_recent = np.float32(weight * fade / (row.recent_total * fade + _PRIOR_COUNT))
    for entry in range(len(row.items)):
        if row.items[entry] == 0:  # rows fill from the front
            break
        place = place_of(work, row.items[entry])
        all_time, lately = row.counts[entry] * per_count, row.recent[entry] * per_recent
        scratch.evidence[place, share] += all_time
        scratch.evidence[place, recent] += lately
        scratch.promise[place] += np.float32(trust) * (all_time + lately)


@kernel
def _offer_current_rows(tables: Tables, work: Workspace, visitor: Record) -> None:
    current, tick = tables.items[work.scratch[0].history[0]].row, tables.ticks[0]
    near = Signal.NEAR_RECENT.value
    row = tables.next_rows[current]
    _offer_row(work, row, tick, Signal.NEXT_SHARE.value, Signal.NEXT_RECENT.value, 1.0, 1.0)
    _note_counts(work, row, Signal.NEXT_COUNT.value)
    if visitor.depth > 1:
        row = tables.pair_rows[find_pair(tables, visitor.history[1], visitor.history[0])]
        _offer_row(work, row, tick, Signal.PAIR_SHARE.value, Signal.PAIR_COUNT.value, 1.0, 0.5)
        _note_counts(work, row, Signal.PAIR_COUNT.value)
    _offer_row(work, tables.later_rows[current], tick, Signal.LATER_SHARE.value, near, 1.0, 0.3)
    _offer_row(work, tables.earlier_rows[current], tick, Signal.EARLIER_SHARE.value, near, 1.0, 0.3)


@kernel
def _note_counts(work: Workspace, row: Record, signal: int) -> None:
    for entry in range(len(row.items)):
        work.scratch[0].evidence[work.places[row.items[entry]], signal] = row.counts[entry]


@kernel
def _offer_session_rows(tables: Tables, work: Workspace, visitor: Record) -> None:
    tick, near = tables.ticks[0], Signal.NEAR_RECENT.value
    weight = 1.0
    for position in range(1, min(visitor.views, WINDOW)):
        at = tables.items[work.scratch[0].history[position]].row
        weight *= _VISIT_FADE if position == visitor.depth else _SESSION_FADE
        _offer_row(work, tables.next_rows[at], tick, Signal.SESSION_NEXT.value, near, weight, 0.1)
        _offer_row(work, tables.later_rows[at], tick, Signal.SESSION_LATER.value, near, weight, 0.2)
        _offer_row(
            work, tables.earlier_rows[at], tick, Signal.SESSION_EARLIER.value, near, weight, 0.1
        )


@kernel
def _offer_history(work: Workspace, visitor: Record) -> None:
    scratch = work.scratch[0]
    for position in range(1, HISTORY):
        scratch.promise[place_of(work, scratch.history[position])] += 0.2 / position


@kernel
def _offer_leaders(tables: Tables, work: Workspace) -> None:
    scratch = work.scratch[0]
    for rank, concept in enumerate(tables.items[scratch.history[0]].concepts):
        if concept != 0:
            for item in tables.concepts[concept].leaders.items:
                scratch.promise[place_of(work, item)] += 0.004 / (1 + rank)
    for leaders in tables.trending:
        for item in leaders.items:
            scratch.promise[place_of(work, item)] += 0.001


@kernel
def _offer_alike(tables: Tables, work: Workspace) -> None:
    """Offer items with the current one's terms, wherever the traffic cannot speak for them yet."""
    scratch, tick = work.scratch[0], tables.ticks[0]
    terms = tables.terms[scratch.history[0]]
    untrodden = tables.next_rows[tables.items[scratch.history[0]].row].total < _TRODDEN
    for entry, key in enumerate(terms.keys):
        if key == 0:
            break
        listed = postings_of(tables.postings, key)
        for at, item in enumerate(listed.items):
            late = is_late(listed.arrived[at], tick)
            if not (untrodden or late):
                break
            if listed.keys[at] == key:
                place, likeness = place_of(work, item), terms.weights[entry] * listed.weights[at]
                new = late and is_newcomer(tables.items[item], tick)
                scratch.evidence[place, Signal.LIKENESS.value] += likeness
                scratch.promise[place] += likeness * (_ALIKE_AND_NEW if new else _ALIKE)


@kernel
def _shortlist(scratch: Record) -> None:
    """Keep the most promising places, by bisecting for the promise that enough of them pass."""
    # Positive floats order like their bit patterns.
    low, high = 0, int(np.float32(2 * _CERTAIN).view(np.int32))
    while high - low > 1:
        middle = (low + high) // 2
        passing = _passing(scratch, np.int32(middle).view(np.float32))
        if passing > CANDIDATES:
            low = middle
        else:
            high = middle
            if passing == CANDIDATES:
                break
    bar = np.int32(high).view(np.float32)
    chosen, places = np.uint64(0), range(np.uint64(scratch.pooled + 1))
    for place in places:
        scratch.shortlist[chosen] = place
        chosen += np.uint64(scratch.promise[place] > bar)
    for place in places:  # those tied at the bar fill what room is left
        if chosen == CANDIDATES:
            break
        scratch.shortlist[chosen] = place
        chosen += np.uint64(scratch.promise[place] == bar)
    scratch.chosen = chosen


@kernel
def _passing(scratch: Record, bar: np.float32) -> int:
    passing = np.int32(0)
    for place in range(scratch.pooled + 1):
        passing = np.int32(passing + (scratch.promise[np.uint64(place)] > bar))
    return int(passing)
