"""The candidate sources. Each adds to some items' retrieval scores, and may measure a signal."""

from enum import IntEnum

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.ontology.records import ITEM_CONCEPTS, ITEM_TERMS
from trodden.models.recommend.hashing import row_of
from trodden.models.recommend.retrieval.neighbours import WINDOW, decay_of, find_pair
from trodden.models.recommend.retrieval.pool import (
    CERTAIN,
    candidate_row,
    choose_candidates,
    clear,
    column_of,
    place_of,
)
from trodden.models.recommend.retrieval.popularity import arrived_late, is_new_item
from trodden.models.recommend.retrieval.terms import postings_of, prefetch_postings
from trodden.models.recommend.signals import Signal
from trodden.models.recommend.tables import (
    HALF_LIVES,
    NEAR_SIZE,
    NEXT_SIZE,
    PAIR_SIZE,
    POSTINGS_SIZE,
    TOP_SIZE,
    Tables,
)
from trodden.models.recommend.visitor.record import HISTORY, SLATE_SIZE

MOST_OFFERED = (
    WINDOW * (NEXT_SIZE + 2 * NEAR_SIZE)
    + PAIR_SIZE
    + HISTORY
    + (ITEM_CONCEPTS + len(HALF_LIVES)) * TOP_SIZE
    + ITEM_TERMS * POSTINGS_SIZE
    + SLATE_SIZE
)

# What each source adds to the retrieval score: for a share of 1, or else for each of its items.
_NEXT, _PAIR, _NEAR = 1.0, 0.5, 0.3
_SESSION_NEXT, _SESSION_LATER, _SESSION_EARLIER = 0.1, 0.2, 0.1
_HISTORY, _TOP_OF_CONCEPT, _TRENDING = 0.2, 0.004, 0.001
_SIMILAR, _SIMILAR_AND_NEW = 0.1, 1.0

_PRIOR_COUNT = 1.0  # a list with little in it is trusted less
_VIEW_DECAY, _SESSION_DECAY = 0.7, 0.2  # from view to view, and from a session to the one before
_ENOUGH_TRAFFIC = 20  # times that an item has been followed


class Exclusion(IntEnum):
    """Bits of `Tables.exclusions`. An item with none is eligible for any slate."""

    UNLISTED = 1  # it excludes only from live slates, and only once there is a catalogue
    UNAVAILABLE = 2  # out of stock or deleted
    BLOCKED = 4


@kernel
def exclusions_in_force(tables: Tables, live: bool) -> int:
    unlisted = Exclusion.UNLISTED.value if live and tables.catalogue[0].most_listed > 0 else 0
    return Exclusion.UNAVAILABLE.value | Exclusion.BLOCKED.value | unlisted


@kernel
def retrieve(
    tables: Tables, visitor: Record, served: Array, live: bool, pool: Record, places: Array
) -> None:
    """Fill the pool and choose its candidates: never the current item, always the served ones."""
    _prefetch_sources(tables, visitor)
    clear(pool, places)
    _offer_neighbours(tables, visitor, pool, places)
    _offer_session_neighbours(tables, visitor, pool, places)
    _offer_history(tables, visitor, pool, places)
    _offer_popular(tables, visitor, pool, places)
    _offer_similar(tables, visitor, pool, places)

    excluded = exclusions_in_force(tables, live)
    for place in range(pool.last + 1):
        pool.scores[place] *= not tables.exclusions[pool.items[place]] & excluded
    for key in visitor.bought:
        pool.scores[places[row_of(tables.item_index, key)]] = 0
    for key in served:
        pool.scores[place_of(pool, places, row_of(tables.item_index, key))] += CERTAIN
    pool.scores[0] = pool.scores[places[viewed_row(tables, visitor, 0)]] = 0
    choose_candidates(pool)
    for candidate in range(pool.count):
        prefetch(tables.items, candidate_row(pool, candidate))


@kernel
def viewed_row(tables: Tables, visitor: Record, position: int) -> int:
    """The row of an item of the history. Position 0 is the current item."""
    return row_of(tables.item_index, visitor.history[position])


@kernel
def _prefetch_sources(tables: Tables, visitor: Record) -> None:
    for key in visitor.history:
        prefetch(tables.item_index, key & (len(tables.item_index) - 1))
    for position in range(WINDOW):
        lists = tables.items[viewed_row(tables, visitor, position)].neighbours
        prefetch(tables.successors, lists)
        prefetch(tables.later, lists)
        prefetch(tables.earlier, lists)
    for key in tables.terms[viewed_row(tables, visitor, 0)].keys:
        prefetch_postings(tables.postings, key)


@kernel
def _offer_list(
    neighbours: Record,
    tick: int,
    signals: tuple[Signal, Signal],
    weight: float,
    trust: float,
    pool: Record,
    places: Array,
) -> None:
    """Add `weight` times each entry's all-time and recent share to the two signals, and `trust`
    times that to its score."""
    decay = decay_of(neighbours, tick)
    per_count = np.float32(weight / (neighbours.total + _PRIOR_COUNT))
    per_recent = np.float32(weight * decay / (neighbours.recent_total * decay + _PRIOR_COUNT))
    of_all_time, of_recent = column_of(signals[0]), column_of(signals[1])
    for entry in range(len(neighbours.items)):
        if neighbours.items[entry] == 0:
            break
        place = place_of(pool, places, neighbours.items[entry])
        share, recent = neighbours.counts[entry] * per_count, neighbours.recent[entry] * per_recent
        pool.measured[place, of_all_time] += share
        pool.measured[place, of_recent] += recent
        pool.scores[place] += np.float32(trust) * (share + recent)


@kernel
def _note_counts(neighbours: Record, signal: Signal, pool: Record, places: Array) -> None:
    for entry in range(len(neighbours.items)):
        pool.measured[places[neighbours.items[entry]], column_of(signal)] = neighbours.counts[entry]


@kernel
def _offer_neighbours(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    lists, tick = tables.items[viewed_row(tables, visitor, 0)].neighbours, tables.ticks[0]
    successors, signals = tables.successors[lists], (Signal.NEXT_SHARE, Signal.NEXT_RECENT)
    _offer_list(successors, tick, signals, 1.0, _NEXT, pool, places)
    _note_counts(successors, Signal.NEXT_COUNT, pool, places)
    if visitor.depth > 1:
        pair = tables.pair_successors[find_pair(tables, visitor.history[1], visitor.history[0])]
        _offer_list(pair, tick, (Signal.PAIR_SHARE, Signal.PAIR_COUNT), 1.0, _PAIR, pool, places)
        _note_counts(pair, Signal.PAIR_COUNT, pool, places)
    signals = Signal.LATER_SHARE, Signal.NEAR_RECENT
    _offer_list(tables.later[lists], tick, signals, 1.0, _NEAR, pool, places)
    signals = Signal.EARLIER_SHARE, Signal.NEAR_RECENT
    _offer_list(tables.earlier[lists], tick, signals, 1.0, _NEAR, pool, places)


@kernel
def _offer_session_neighbours(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    tick, weight = tables.ticks[0], 1.0
    for position in range(1, min(visitor.views, WINDOW)):
        lists = tables.items[viewed_row(tables, visitor, position)].neighbours
        weight *= _SESSION_DECAY if position == visitor.depth else _VIEW_DECAY
        signals = Signal.SESSION_NEXT, Signal.NEAR_RECENT
        _offer_list(tables.successors[lists], tick, signals, weight, _SESSION_NEXT, pool, places)
        signals = Signal.SESSION_LATER, Signal.NEAR_RECENT
        _offer_list(tables.later[lists], tick, signals, weight, _SESSION_LATER, pool, places)
        signals = Signal.SESSION_EARLIER, Signal.NEAR_RECENT
        _offer_list(tables.earlier[lists], tick, signals, weight, _SESSION_EARLIER, pool, places)


@kernel
def _offer_history(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    for position in range(1, HISTORY):
        item = viewed_row(tables, visitor, position)
        pool.scores[place_of(pool, places, item)] += _HISTORY / position


@kernel
def _offer_popular(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    for rank, concept in enumerate(tables.items[viewed_row(tables, visitor, 0)].concepts):
        if concept != 0:
            for item in tables.concepts[concept].top.items:
                pool.scores[place_of(pool, places, item)] += _TOP_OF_CONCEPT / (1 + rank)
    for top in tables.trending:
        for item in top.items:
            pool.scores[place_of(pool, places, item)] += _TRENDING


@kernel
def _offer_similar(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    """Offer items with the current one's terms, wherever the traffic cannot speak for them yet."""
    current, tick = viewed_row(tables, visitor, 0), tables.ticks[0]
    terms = tables.terms[current]
    is_cold = tables.successors[tables.items[current].neighbours].total < _ENOUGH_TRAFFIC
    for entry, key in enumerate(terms.keys):
        if key == 0:
            break
        postings = postings_of(tables.postings, key)
        for at, item in enumerate(postings.items):
            late = arrived_late(postings.arrived[at], tick)
            if not (is_cold or late):
                break
            if postings.keys[at] == key:
                place = place_of(pool, places, item)
                similarity = terms.weights[entry] * postings.weights[at]
                new = late and is_new_item(tables.items[item], tick)
                pool.measured[place, column_of(Signal.SIMILARITY)] += similarity
                pool.scores[place] += similarity * (_SIMILAR_AND_NEW if new else _SIMILAR)
