"""Says whether an item may be in a slate, and by how much its score is boosted."""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import allocating_kernel, entry_kernel, kernel, prefetch
from trodden.models.placements.rules import BY_ID, OPERAND, Effect, Operator, RuleArrays
from trodden.models.placements.table import ItemArrays
from trodden.models.recommend.hashing import low_bits, row_of
from trodden.models.references import by_reference

_ROUNDING = 1e-9  # so that 130 is within 30% of 100


@by_reference
class SlateQuery(NamedTuple):
    """What one request asks of every item of its slate, beside the rules."""

    now: int
    has_catalogue: bool  # then no item outside it is offered
    is_scoped: bool
    scope: Array  # rising keys of the only items that it may have, if it is scoped
    context: Array  # the keys of the page's item, or of the cart
    passed: Array  # the low bits of the keys that it must not have


@allocating_kernel
def bound(items: ItemArrays, rules: RuleArrays, context: Array, picked: Array) -> RuleArrays:
    """The rules, with operands for those that depend on the context or on the keys picked."""
    room = used = len(rules.operands)
    for condition in rules.conditions:
        for key in _sources(condition, context, picked):
            room += len(places_of(items, condition.column, row_of(items.rows, key)))
    if room == used:
        return rules
    conditions, operands = rules.conditions.copy(), np.empty(room, OPERAND)
    for at in range(used):
        operands[at] = rules.operands[at]
    for condition in conditions:
        keys = _sources(condition, context, picked)
        if len(keys) > 0:
            condition.start = used
            used += _add_operands(items, condition, keys, operands[used:])
            condition.end = used
    return RuleArrays(conditions, operands)


@allocating_kernel
def _sources(condition: Record, context: Array, picked: Array) -> Array:
    if condition.comparison < Operator.SAME.value:
        return context[:0]
    return picked if condition.comparison == Operator.USED_UP.value else context


@kernel
def _add_operands(items: ItemArrays, condition: Record, keys: Array, operands: Array) -> int:
    count = 0
    for key in keys:
        for held in places_of(items, condition.column, row_of(items.rows, key)):
            value = items.values[condition.column, held]
            if condition.comparison == Operator.WITHIN.value:
                reach, operand = abs(value.number) * (condition.amount + _ROUNDING), operands[count]
                operand.low, operand.high = value.number - reach, value.number + reach
                operand.measure = value.measure
                count += not np.isnan(value.number)
            elif value.word != 0 and value.is_leaf:
                at, count = count, count + 1
                while at > 0 and operands[at - 1].word > value.word:
                    operands[at].word, at = operands[at - 1].word, at - 1
                operands[at].word = value.word
    if condition.comparison == Operator.WITHIN.value:
        return count
    return _keep_frequent(operands[:count], max(int(condition.amount), 1))


@kernel
def _keep_frequent(operands: Array, least: int) -> int:
    """Move the words that come at least so often to the front, once each, and count them."""
    kept = run = previous = 0
    for at in range(len(operands)):
        word = operands[at].word
        run, previous = run + 1 if word == previous else 1, word
        if run == least:
            operands[kept].word = word
            kept += 1
    return kept


@kernel
def places_of(items: ItemArrays, column: int, row: int) -> range:
    """Of the item's values in this column."""
    start = items.codes[row, column]
    return range(start, start + items.values[column, start].count)


@entry_kernel
def rows_for(items: ItemArrays, keys: Array) -> Array:
    """Look up many at once, so that their waits for memory overlap."""
    rows = np.empty_like(keys)
    for key in keys:
        prefetch(items.rows, key & (len(items.rows) - 1))
    for at, key in enumerate(keys):
        rows[at] = row_of(items.rows, key)
        prefetch(items.items, rows[at])
        prefetch(items.codes, rows[at] * items.codes.shape[1])
    return rows


@kernel
def compares_numbers(condition: Record) -> bool:
    return condition.comparison in (Operator.RANGE.value, Operator.WITHIN.value)


@kernel
def _has_word(operands: Array, word: int) -> bool:
    low, high = 0, len(operands) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if operands[middle].word < word else (low, middle)
    return bool(operands[low].word == word)


@kernel
def _holds(condition: Record, operands: Array, values: Array, start: int) -> bool:
    """Of the item whose values start here. It has a value if any of its values is that one."""
    found = False
    for held in range(start, start + values[start].count):
        value = values[held]
        if compares_numbers(condition):
            for at in range(len(operands)):
                it = operands[at]
                found |= (
                    (it.low <= value.number)
                    & (value.number <= it.high)
                    & (it.measure == value.measure)
                )
        elif value.is_leaf or condition.effect != Effect.CAP.value:
            found |= _has_word(operands, value.word)
    return found


@kernel
def _keep_meeting(
    items: ItemArrays, rules: RuleArrays, at: int, keys: Array, rows: Array, places: Array
) -> int:
    """Move the places of the items that meet this rule to the front, and count them."""
    condition, kept = rules.conditions[at], 0
    operands, column = rules.operands[condition.start : condition.end], condition.column
    for turn in range(len(places)):
        place = places[turn]
        if column == BY_ID:
            found = _has_word(operands, keys[place])
        else:
            found = _holds(
                condition, operands, items.values[column], items.codes[rows[place], column]
            )
        places[turn], places[kept] = places[kept], place
        kept += found != condition.negate
    return kept


@kernel
def sift(
    items: ItemArrays, rules: RuleArrays, effect: Effect, keys: Array, rows: Array, places: Array
) -> int:
    """Likewise for all the filters, or else all the caps. Those kept stay in their order."""
    count = len(places)
    for at in range(len(rules.conditions)):
        condition = rules.conditions[at]
        if condition.effect == effect.value and condition.start < condition.end:
            count = _keep_meeting(items, rules, at, keys, rows, places[:count])
    return count


@kernel
def has_key(rising: Array, key: int) -> bool:
    at = np.searchsorted(rising, key)
    return bool(at < len(rising) and rising[at] == key)


@kernel
def is_available(items: ItemArrays, query: SlateQuery, picked: Array, key: int, row: int) -> bool:
    """Whether it is on offer, and the request and the page leave room for it."""
    if row == 0:
        if key == 0 or query.has_catalogue or has_key(items.withdrawn, key):
            return False
    elif not (
        items.items[row].offered
        and items.items[row].published <= query.now < items.items[row].expires
    ):
        return False
    if query.is_scoped and not has_key(query.scope, key):
        return False
    is_taken = False
    for at in range(len(query.passed)):
        is_taken |= query.passed[at] == low_bits(key)
    for at in range(len(picked)):
        is_taken |= picked[at] == key
    return not is_taken


@kernel
def apply_boost(
    items: ItemArrays,
    rules: RuleArrays,
    at: int,
    keys: Array,
    rows: Array,
    places: Array,
    factors: Array,
) -> None:
    """Multiply the factors in these places by what this rule gives. It may reorder `places`."""
    condition = rules.conditions[at]
    if condition.effect != Effect.BOOST.value:
        return
    if condition.comparison == Operator.PROPORTION.value:
        least, greatest = items.extents[condition.column, 0], items.extents[condition.column, 1]
        for place in places:
            share = 0.0
            for held in places_of(items, condition.column, rows[place]):
                value = items.values[condition.column, held]
                if value.measure == 0 and value.number > least and greatest > least:
                    share = max(share, min((value.number - least) / (greatest - least), 1))
            factors[place] *= 1 + share * (condition.factor - 1)
    elif condition.start < condition.end:
        for place in places[: _keep_meeting(items, rules, at, keys, rows, places)]:
            factors[place] *= condition.factor


@entry_kernel
def boosts_of(items: ItemArrays, rules: RuleArrays, context: Array, keys: Array) -> Array:
    """The factor that each rule gives each item, by rule and item."""
    rules, rows = bound(items, rules, context, context[:0]), rows_for(items, keys)
    factors, places = np.ones((len(rules.conditions), len(keys))), np.arange(len(keys))
    for at in range(len(factors)):
        apply_boost(items, rules, at, keys, rows, places, factors[at])
    return factors
