"""Fills the empty slots of a slate, with its pins and then from ranked lists."""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import allocating_kernel, entry_kernel, kernel
from trodden.models.placements.matching import (
    SlateQuery,
    apply_boost,
    bound,
    is_available,
    rows_for,
    sift,
)
from trodden.models.placements.rules import Effect, RuleArrays
from trodden.models.placements.shortlist import RuleIndex, most_popular, most_popular_nearby
from trodden.models.placements.table import ItemArrays
from trodden.models.recommend.hashing import low_bits, row_of
from trodden.models.recommend.visitor.record import CANDIDATES, SLATE_SIZE

SLOT = np.dtype(
    [
        ("key", "i8"),  # 0 while it is empty
        ("row", "i8"),
        ("score", "f8"),
        ("low_bits", "u4"),
        ("is_pinned", "?"),
    ],
    align=True,
)

_DIGITS = 5  # of a score


@entry_kernel
def place_pins(items: ItemArrays, query: SlateQuery, pins: Array, first: int, slots: Array) -> bool:
    """Put each at its position, or else in the next empty slot. Return whether one found none.

    `first` is the position of the first slot in the whole list.
    """
    is_left = False
    for pin in pins:
        row, at = row_of(items.rows, pin.key), _empty_slot(slots, max(pin.position - first, 0))
        if is_available(items, query, slots["key"], pin.key, row):
            is_left |= at >= len(slots)
            if at < len(slots):
                slot = slots[at]
                slot.key, slot.row, slot.low_bits = pin.key, row, low_bits(pin.key)
                slot.is_pinned = True
    return is_left


@entry_kernel
def pick_candidates(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    slates: Array,
    ranked: Array,
    row: int,
    scores_all: bool,
    slots: Array,
) -> tuple[int, bool]:
    """Pick from the slate of a row of a preview, and then from its other candidates."""
    slate, candidates = slates[row], ranked[row]
    keys, count = np.zeros(SLATE_SIZE + CANDIDATES, np.int64), SLATE_SIZE
    ranking, scores = np.full(len(keys), -np.inf), np.zeros(len(keys))
    for candidate in range(CANDIDATES):
        key = candidates.candidates[candidate]
        if key != 0 and key not in slate.items:
            keys[count], ranking[count] = key, candidates.scores[candidate]
            count += 1
    # The model may have chosen an item to explore. Only a rule moves another one above it.
    floor = ranking.max()
    for slot in range(SLATE_SIZE - 1, -1, -1):
        if slate.items[slot] != 0:
            keys[slot], scores[slot] = slate.items[slot], slate.scores[slot]
            ranking[slot] = floor = max(floor, slate.scores[slot])
    scores = ranking.copy() if scores_all else scores
    return _pick(items, rules, query, keys[:count], ranking, scores, slots)


@entry_kernel
def pick_further(
    items: ItemArrays,
    rules: RuleArrays,
    query: SlateQuery,
    pool: tuple[Array, Array],
    index: RuleIndex,
    near: int,
    spare: int,
    slots: Array,
) -> tuple[int, bool]:
    """Pick from a pool's keys by their retrieval scores, and then from an item's categories."""
    keys, ranking = np.zeros_like(pool[0]), np.zeros(len(pool[0]))
    for at in range(len(keys)):
        keys[at], ranking[at] = pool[0][at] * (pool[1][at] > 0), pool[1][at]  # 0 is not eligible
    empty, is_left = _pick(items, rules, query, keys, ranking, np.zeros(len(keys)), slots)
    while empty > 0:
        keys = most_popular_nearby(items, rules, query, slots, index, near, empty + spare)
        if len(keys) == 0:
            break
        empty, is_left = pick_in_order(items, rules, query, keys, slots)
    if empty == 0 and not is_left:
        capped, wanted = bool(np.bool_(False)), int(np.int64(1))  # literals would compile it again
        is_left = len(most_popular(items, rules, query, slots, capped, index, wanted)) > 0
    return empty, is_left


@entry_kernel
def pick_in_order(
    items: ItemArrays, rules: RuleArrays, query: SlateQuery, keys: Array, slots: Array
) -> tuple[int, bool]:
    """Pick from a list with no scores. For a boost, the nth counts as if it scored 1/n."""
    ranking = np.zeros(len(keys))
    for at in range(len(keys)):
        ranking[at] = 1 / (at + 1)
    return _pick(items, rules, query, keys, ranking, np.zeros(len(keys)), slots)


@allocating_kernel
def _pick(
    items: ItemArrays,
    unbound: RuleArrays,
    query: SlateQuery,
    keys: Array,
    ranking: Array,
    scores: Array,
    slots: Array,
) -> tuple[int, bool]:
    """Return how many slots are still empty, and whether an item is left for a later page.

    It changes the `ranking` scores, which order the items. `scores` are those that they show.
    """
    picked, rows, order = slots["key"], rows_for(items, keys), np.arange(len(keys))
    rules, factors = bound(items, unbound, query.context, picked), np.ones(len(keys))
    order = order[: sift(items, rules, Effect.FILTER, keys, rows, order)]
    places = order.copy()
    for rule in range(len(rules.conditions)):
        apply_boost(items, rules, rule, keys, rows, places, factors)
    for turn in range(len(order)):  # an insertion sort, since they are few and nearly in order
        at, score = order[turn], _boosted(ranking[order[turn]], factors[order[turn]])
        ranking[at], place = score, turn
        while place > 0 and ranking[order[place - 1]] < score:
            order[place], place = order[place - 1], place - 1
        order[place] = at

    free, is_left, is_capped = _empty_slot(slots, 0), False, False
    for condition in rules.conditions:
        is_capped |= condition.effect == Effect.CAP.value
    for turn, at in enumerate(order):
        key, row = keys[at], rows[at]
        if not is_available(items, query, picked, key, row):
            continue
        if free == len(slots):
            return 0, True
        if sift(items, rules, Effect.CAP, keys, rows, order[turn : turn + 1]):
            slot = slots[free]
            slot.key, slot.row, slot.low_bits = key, row, low_bits(key)
            slot.score, free = (
                round(_boosted(scores[at], factors[at]), _DIGITS),
                _empty_slot(slots, free),
            )
            rules = bound(items, unbound, query.context, picked) if is_capped else rules
        else:
            is_left = True
    return int(len(slots) - np.count_nonzero(picked)), is_left


@kernel
def _boosted(score: float, factor: float) -> float:
    """A factor above 1 raises a negative score too."""
    return score * factor if score > 0 else score / factor


@kernel
def _empty_slot(slots: Array, first: int) -> int:
    while first < len(slots) and slots[first].key != 0:
        first += 1
    return first
