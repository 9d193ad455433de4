"""Finds a few good items that meet a slate's rules, without reading a large catalogue through.

The items that pass the fixed filters are kept in order of popularity. Each rule that depends on
the request has postings into that list, and a request follows the rule that leaves the fewest.
"""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import allocating_kernel, entry_kernel, kernel, prefetch
from trodden.models.placements.matching import (
    SlateQuery,
    bound,
    compares_numbers,
    is_available,
    places_of,
    rows_for,
    sift,
)
from trodden.models.placements.rules import Effect, Operator, RuleArrays
from trodden.models.placements.table import ItemArrays
from trodden.models.recommend.hashing import row_of
from trodden.models.references import by_reference

_PLACE_BITS = 32  # of a posting, which has a word or a number above them
_PLACE = 2**_PLACE_BITS - 1
_WORTH_MERGING = 2048  # postings. With more, enough turn up soon in the list itself
_AT_ONCE = 32  # postings, whose waits for memory overlap


@by_reference
class RuleIndex(NamedTuple):
    keys: Array  # the most popular first
    rows: Array
    postings: Array  # each rule's in rising order, and then those of the categories
    bounds: Array  # of those
    categories: int  # their column


def index_of(
    items: ItemArrays, rules: RuleArrays, by_popularity: Array, categories: int, now: int
) -> RuleIndex:
    keys, rows = _passing(items, rules, by_popularity, now)
    postings = [
        _postings(
            items,
            int(it["column"]),
            bool(it["comparison"] == Operator.WITHIN),
            bool(it["negate"]),
            rows,
        )
        if narrows
        else keys[:0]
        for it, narrows in zip(rules.conditions, _narrowing(rules), strict=True)
    ]
    postings.append(_postings(items, categories, False, False, rows))
    bounds = np.cumsum([0, *map(len, postings)])
    return RuleIndex(keys, rows, np.concatenate([*map(np.sort, postings)]), bounds, categories)


@entry_kernel
def _passing(items: ItemArrays, rules: RuleArrays, keys: Array, now: int) -> tuple[Array, Array]:
    rows, places, count = rows_for(items, keys), np.arange(len(keys)), 0
    kept, kept_rows = np.empty_like(keys), np.empty_like(keys)
    for place in places[: sift(items, rules, Effect.FILTER, keys, rows, places)]:
        kept[count], kept_rows[count] = keys[place], rows[place]
        count += items.items[rows[place]].expires > now
    return kept[:count], kept_rows[:count]


@entry_kernel
def _postings(items: ItemArrays, column: int, by_number: bool, leaves: bool, rows: Array) -> Array:
    count = 0
    for row in rows:
        count += len(places_of(items, column, row))
    postings, count = np.empty(count, np.int64), 0
    for place, row in enumerate(rows):
        for held in places_of(items, column, row):
            value = items.values[column, held]
            head = _ordinal(value.number) if by_number else value.word
            postings[count] = np.int64(head) << _PLACE_BITS | place
            count += value.is_leaf or not leaves
    return postings[:count]


def _narrowing(rules: RuleArrays) -> Array:
    """For each rule, whether postings can show which few items meet it."""
    conditions = rules.conditions
    is_unbounded = conditions["negate"] & (conditions["comparison"] == Operator.WITHIN)
    is_bound = (conditions["comparison"] >= Operator.SAME) & ~is_unbounded
    return np.asarray(is_bound & (conditions["effect"] != Effect.BOOST))


@kernel
def _ordinal(number: float) -> int:
    """Positive floats order like their bit patterns."""
    return int(np.float32(number).view(np.int32)) if number > 0 else 0


@entry_kernel
def qualifying(
    items: ItemArrays, rules: RuleArrays, query: SlateQuery, slots: Array, capped: bool, keys: Array
) -> Array:
    """Those of the keys that could fill a slot, if need be under the caps."""
    picked, rows = slots["key"], rows_for(items, keys)
    rules = bound(items, rules, query.context, picked if capped else picked[:0])
    found, places = np.empty_like(keys), np.arange(len(keys))
    return found[: _note_qualifying(items, rules, query, picked, keys, rows, places, found)]


@entry_kernel
def most_popular(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    slots: Array,
    capped: bool,
    index: RuleIndex,
    wanted: int,
) -> Array:
    """Likewise, of all in the index."""
    rules = bound(items, rules, query.context, slots["key"] if capped else slots["key"][:0])
    postings, is_narrowed = _fewest_postings(rules, index)
    found = np.empty(wanted, np.int64)
    return found[: _walk(items, rules, query, slots["key"], index, postings, is_narrowed, found)]


@allocating_kernel
def most_popular_nearby(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    slots: Array,
    index: RuleIndex,
    key: int,
    wanted: int,
) -> Array:
    """Likewise, of the narrowest category of this item that has any, unless they are rare in it."""
    rules, found = bound(items, rules, query.context, slots["key"]), np.empty(wanted, np.int64)
    by_category = index.postings[index.bounds[-2] :]
    for held in places_of(items, index.categories, row_of(items.rows, key)):
        word = items.values[index.categories, held].word
        start, end = _span(by_category, word, word) if word != 0 else (0, 0)
        postings = by_category[start : min(end, start + _WORTH_MERGING)]
        count = _walk(items, rules, query, slots["key"], index, postings, True, found)
        if count > 0:
            return found[:count]
    return found[:0]


@allocating_kernel
def _walk(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    picked: Array,
    index: RuleIndex,
    postings: Array,
    is_narrowed: bool,
    found: Array,
) -> int:
    """Fill `found` from the postings, or else from the whole index. Return how many it has."""
    count, previous, length = 0, -1, len(postings) if is_narrowed else len(index.keys)
    keys, rows, places = index.keys, index.rows, np.empty(_AT_ONCE, np.int64)
    for start in range(0, length, _AT_ONCE):
        held = 0
        for at in range(start, min(start + _AT_ONCE, length)):
            place = postings[at] & _PLACE if is_narrowed else at
            prefetch(items.codes, rows[place] * items.codes.shape[1])
            places[held], held, previous = place, held + (place != previous), place
        count += _note_qualifying(
            items, rules, query, picked, keys, rows, places[:held], found[count:]
        )
        if count == len(found):
            break
    return count


@kernel
def _note_qualifying(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    picked: Array,
    keys: Array,
    rows: Array,
    places: Array,
    found: Array,
) -> int:
    """Write the keys in these places that qualify, as far as there is room, and count them."""
    passing, count = sift(items, rules, Effect.FILTER, keys, rows, places), 0
    for place in places[: sift(items, rules, Effect.CAP, keys, rows, places[:passing])]:
        if count < len(found) and is_available(items, query, picked, keys[place], rows[place]):
            found[count], count = keys[place], count + 1
    return count


@allocating_kernel
def _fewest_postings(rules: RuleArrays, index: RuleIndex) -> tuple[Array, bool]:
    """Those of the rule that leaves the fewest, by rising place, unless none narrows the list."""
    best, is_narrowed = index.postings[:0], False
    for at, condition in enumerate(rules.conditions):
        postings = index.postings[index.bounds[at] : index.bounds[at + 1]]
        if condition.start == condition.end or len(postings) == 0:
            continue
        edges = _edges(condition, rules.operands[condition.start : condition.end], postings)
        total = 0
        for edge in range(0, len(edges), 2):
            total += edges[edge + 1] - edges[edge]
        is_in_order = len(edges) == 2 and not compares_numbers(condition)  # it is one word's
        if (is_narrowed and total >= len(best)) or (total > _WORTH_MERGING and not is_in_order):
            continue
        best, is_narrowed = postings[edges[0] : edges[1]], True
        if not is_in_order:
            best, count = np.empty(total, np.int64), 0
            for edge in range(0, len(edges), 2):
                for posting in postings[edges[edge] : edges[edge + 1]]:
                    best[count], count = posting & _PLACE, count + 1
            best.sort()
    return best, is_narrowed


@allocating_kernel
def _edges(condition: Record, operands: Array, postings: Array) -> Array:
    """The starts and ends, in turn, of runs of postings that hold all that meets the condition."""
    edges = np.empty(2 * len(operands) + 2, np.int64)
    edges[0], edges[-1] = 0, len(postings)
    for at, operand in enumerate(operands):
        low = high = operand.word
        if compares_numbers(condition):
            low, high = _ordinal(operand.low), _ordinal(operand.high)
        edges[2 * at + 1], edges[2 * at + 2] = _span(postings, low, high)
    return edges if condition.negate else edges[1:-1]


@kernel
def _span(postings: Array, low: int, high: int) -> tuple[int, int]:
    start = np.searchsorted(postings, np.int64(low) << _PLACE_BITS)
    return int(start), int(np.searchsorted(postings, (np.int64(high) + 1) << _PLACE_BITS))
