"""The sources of `next`. Each adds to some items' retrieval scores, and may measure a signal."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.ontology.records import ITEM_CONCEPTS, ITEM_TERMS
from trodden.models.recommend.hashing import row_of
from trodden.models.recommend.retrieval.neighbours import (
    WINDOW,
    decay_of,
    find_pair,
    prefetch_lists,
)
from trodden.models.recommend.retrieval.pool import (
    column_of,
    place_of,
)
from trodden.models.recommend.retrieval.popularity import (
    NEW_VIEWS,
    arrived_late,
    is_discovery,
    is_new_item,
)
from trodden.models.recommend.retrieval.terms import postings_of, prefetch_postings
from trodden.models.recommend.signals import Signal
from trodden.models.recommend.tables import (
    BOUGHT_WITH_SIZE,
    HALF_LIVES,
    NEAR_SIZE,
    NEXT_SIZE,
    PAIR_SIZE,
    POSTINGS_SIZE,
    SIMILAR_SIZE,
    TOP_SIZE,
    Tables,
)
from trodden.models.recommend.visitor.record import HISTORY

MOST_SERVED = 10  # of a served slate that are sure to be candidates
_FEW_OFFERED, _FOLLOWED_UP = 150, 4  # with fewer items in the pool, so many add their neighbours
_IN_LISTS = NEXT_SIZE + 2 * NEAR_SIZE  # of one item
MOST_OFFERED = (
    max(WINDOW * _IN_LISTS + PAIR_SIZE, _FEW_OFFERED + _FOLLOWED_UP * _IN_LISTS)
    + HISTORY
    + (ITEM_CONCEPTS + len(HALF_LIVES)) * TOP_SIZE
    + ITEM_TERMS * POSTINGS_SIZE
    + SIMILAR_SIZE
    + BOUGHT_WITH_SIZE
    + MOST_SERVED
)

# What each source adds to the retrieval score: for a share of 1, or else for each of its items.
_NEXT, _PAIR, _NEAR, _SECOND = 1.0, 0.5, 0.3, 0.2
_SESSION_NEXT, _SESSION_LATER, _SESSION_EARLIER = 0.1, 0.2, 0.1
_HISTORY, _TOP_OF_CONCEPT, _TRENDING = 0.2, 0.004, 0.001
_SIMILAR, _SIMILAR_AND_NEW, _NEXT_AND_NEW = 0.1, 1.0, 0.05

_PRIOR_COUNT = 1.0  # a list with little in it is trusted less
_VIEW_DECAY, _SESSION_DECAY = 0.7, 0.2  # from view to view, and from a session to the one before
_ENOUGH_TRAFFIC, _WELL_KNOWN = 20, 100  # times that an item has been followed


@kernel
def offer_for_next(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    _prefetch_sources(tables, visitor)
    _offer_neighbours(tables, visitor, pool, places)
    _offer_session_neighbours(tables, visitor, pool, places)
    _offer_second_neighbours(tables, visitor, pool, places)
    _offer_history(tables, visitor, pool, places)
    _offer_popular(tables, visitor, pool, places)
    _offer_arrivals(tables, visitor, pool, places)
    _offer_similar(tables, visitor, pool, places)
    _offer_bought_with(tables, visitor, pool, places)


@kernel
def viewed_row(tables: Tables, visitor: Record, position: int) -> int:
    """The row of an item of the history. Position 0 is the current item."""
    return row_of(tables.item_index, visitor.history[position])


@kernel
def _times_followed(tables: Tables, visitor: Record) -> float:
    """Of the current item."""
    return float(tables.successors[tables.items[viewed_row(tables, visitor, 0)].neighbours].total)


@kernel
def _prefetch_sources(tables: Tables, visitor: Record) -> None:
    for key in visitor.history:
        prefetch(tables.item_index, key & (len(tables.item_index) - 1))
    for position in range(WINDOW):
        prefetch_lists(tables, visitor.history[position])
    prefetch(tables.similar, viewed_row(tables, visitor, 0))
    for key in tables.terms[viewed_row(tables, visitor, 0)].keys:
        prefetch_postings(tables.postings, key)


@kernel
def offer_list(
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
    offer_list(successors, tick, signals, 1.0, _NEXT, pool, places)
    _note_counts(successors, Signal.NEXT_COUNT, pool, places)
    for entry in range(NEXT_SIZE if successors.total > _ENOUGH_TRAFFIC else 0):
        item = successors.items[entry]  # a share of all time is unfair to one that is new
        is_fresh = 0 < successors.counts[entry] < min(NEW_VIEWS, 2 * successors.recent[entry])
        if is_fresh and is_discovery(tables.items[item], tick):
            pool.scores[places[item]] += _NEXT_AND_NEW
    if visitor.depth > 1:
        pair = tables.pair_successors[find_pair(tables, visitor.history[1], visitor.history[0])]
        offer_list(pair, tick, (Signal.PAIR_SHARE, Signal.PAIR_COUNT), 1.0, _PAIR, pool, places)
        _note_counts(pair, Signal.PAIR_COUNT, pool, places)
    signals = Signal.LATER_SHARE, Signal.NEAR_RECENT
    offer_list(tables.later[lists], tick, signals, 1.0, _NEAR, pool, places)
    signals = Signal.EARLIER_SHARE, Signal.NEAR_RECENT
    offer_list(tables.earlier[lists], tick, signals, 1.0, _NEAR, pool, places)


@kernel
def _offer_session_neighbours(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    tick, weight = tables.ticks[0], 1.0
    for position in range(1, min(visitor.views, WINDOW)):
        lists = tables.items[viewed_row(tables, visitor, position)].neighbours
        weight *= _SESSION_DECAY if position == visitor.depth else _VIEW_DECAY
        signals = Signal.SESSION_NEXT, Signal.NEAR_RECENT
        offer_list(tables.successors[lists], tick, signals, weight, _SESSION_NEXT, pool, places)
        signals = Signal.SESSION_LATER, Signal.NEAR_RECENT
        offer_list(tables.later[lists], tick, signals, weight, _SESSION_LATER, pool, places)
        signals = Signal.SESSION_EARLIER, Signal.NEAR_RECENT
        offer_list(tables.earlier[lists], tick, signals, weight, _SESSION_EARLIER, pool, places)


@kernel
def _offer_second_neighbours(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    """Where the traffic has offered little, add the neighbours of what it has."""
    tick, found, signals = tables.ticks[0], pool.last, (Signal.SECOND_SHARE, Signal.SECOND_SHARE)
    if found >= _FEW_OFFERED or _times_followed(tables, visitor) >= _WELL_KNOWN:
        return
    for place in range(1, found + 1):
        pool.saved_scores[place] = pool.scores[place]
    for _ in range(_FOLLOWED_UP):
        best = 0
        for place in range(1, found + 1):
            best = place if pool.saved_scores[place] > pool.saved_scores[best] else best
        weight, pool.saved_scores[best] = min(pool.saved_scores[best], 1), 0
        lists = tables.items[pool.items[best]].neighbours
        offer_list(tables.successors[lists], tick, signals, weight, _SECOND, pool, places)
        offer_list(tables.later[lists], tick, signals, weight, _SECOND, pool, places)
        offer_list(tables.earlier[lists], tick, signals, weight, _SECOND, pool, places)


@kernel
def _offer_bought_with(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    """What is bought with the current item comes soon after it, and next until views tell."""
    sales = tables.sales[tables.items[viewed_row(tables, visitor, 0)].sales]
    trust = 1 / (1 + _times_followed(tables, visitor))
    for entry, item in enumerate(sales.items):
        if item == 0:
            break
        place = place_of(pool, places, item)
        share = sales.counts[entry] / (sales.total + _PRIOR_COUNT)
        pool.measured[place, column_of(Signal.LATER_SHARE)] += share
        pool.measured[place, column_of(Signal.NEXT_SHARE)] += share * trust
        pool.scores[place] += _NEAR * share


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
    """Offer the current item's nearest neighbours, which count for less as its traffic grows."""
    similar = tables.similar[viewed_row(tables, visitor, 0)]
    trust = _SIMILAR / (1 + _times_followed(tables, visitor) / _ENOUGH_TRAFFIC)
    for entry, item in enumerate(similar.items):
        if item == 0:
            break
        place, column = place_of(pool, places, item), column_of(Signal.SIMILARITY)
        pool.measured[place, column] = max(pool.measured[place, column], similar.cosines[entry])
        pool.scores[place] += trust * similar.cosines[entry]


@kernel
def _offer_arrivals(tables: Tables, visitor: Record, pool: Record, places: Array) -> None:
    """Offer the latest items with the current one's terms. The traffic says little of them yet."""
    current, tick = viewed_row(tables, visitor, 0), tables.ticks[0]
    terms, has_no_neighbours = tables.terms[current], tables.similar[current].items[0] == 0
    for entry, key in enumerate(terms.keys):
        if key == 0:
            break
        postings = postings_of(tables.postings, key)
        for at, item in enumerate(postings.items):
            late = arrived_late(postings.arrived[at], tick)
            if not (has_no_neighbours or late):
                break
            if postings.keys[at] == key:
                place = place_of(pool, places, item)
                similarity = terms.weights[entry] * postings.weights[at]
                new = late and is_new_item(tables.items[item], tick)
                pool.measured[place, column_of(Signal.SIMILARITY)] += similarity
                pool.scores[place] += similarity * (_SIMILAR_AND_NEW if new else _SIMILAR)
