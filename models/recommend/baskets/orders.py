"""Applies a purchase or an addition to the cart: it teaches the model, and moves its visitor on.

A visitor's open *basket* has their cart and their latest order, so an order's lines may come in one
event or in several, and a line that comes again changes nothing. A later part of an order that has
been closed brings the earlier lines from the ledger, and opens it again.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.baskets.choice import learn_basket, predict_basket
from trodden.models.recommend.baskets.describe import describe_basket
from trodden.models.recommend.baskets.sales import LineStatus, observe_basket
from trodden.models.recommend.baskets.sources import add_to_cart, offer_for_basket
from trodden.models.recommend.event import FeedbackType
from trodden.models.recommend.hashing import low_bits, mix, row_of
from trodden.models.recommend.retrieval.eligibility import drop_ineligible
from trodden.models.recommend.retrieval.pool import choose_candidates, clear
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.history import add_interests
from trodden.models.recommend.visitor.memory import key_of, remember, times_bought
from trodden.models.recommend.visitor.record import BASKET_SIZE, NONE
from trodden.models.recommend.workspace import Workspace
from trodden.models.times import DAY

_HIDDEN = 4  # lines of one event are hidden in turn


@kernel
def apply_basket(
    tables: Tables, work: Workspace, visitor: Record, event: Record, keys: Array, out: Array
) -> bool:
    """Return whether the event is news. What a replica must count is added to `out`, of LINE."""
    bought, is_news = event.feedback == FeedbackType.PURCHASE.value, False
    is_same_order = bought and event.order == visitor.order
    if event.counted or not is_same_order:
        _close_order(visitor)
        _reopen_order(visitor, keys[: event.counted])
    visitor.order = event.order if bought else visitor.order
    for start in range(np.int64(event.counted), len(keys), BASKET_SIZE):
        part = keys[start : start + BASKET_SIZE]
        is_news |= _apply_part(tables, work, visitor, event, part, out)
    return bool(is_news or event.order == 0 or (len(keys) == 0 and not is_same_order))


@kernel
def _close_order(visitor: Record) -> None:
    kept = 0
    for at in range(visitor.basket_held):
        visitor.basket[kept] = visitor.basket[at]
        kept += not visitor.basket[at].bought
    visitor.basket_held = kept


@kernel
def _reopen_order(visitor: Record, keys: Array) -> None:
    _make_room(visitor, keys)
    for key in keys:
        _put_in_basket(visitor, key, True)


@kernel
def _make_room(visitor: Record, keys: Array) -> None:
    """A basket that could not hold these items too starts anew."""
    absent = 0
    for key in keys:
        absent += _place_in_basket(visitor, key) == NONE
    if visitor.basket_held + absent > BASKET_SIZE:
        visitor.basket_held = 0


@kernel
def _put_in_basket(visitor: Record, item_key: int, bought: bool) -> None:
    at = _place_in_basket(visitor, item_key)
    if at == NONE:
        visitor.basket_held += 1
        at = visitor.basket_held - 1
    visitor.basket[at].item, visitor.basket[at].bought = low_bits(item_key), bought


@kernel
def _place_in_basket(visitor: Record, item_key: int) -> int:
    for at, entry in enumerate(visitor.basket[: visitor.basket_held]):
        if entry.item == low_bits(item_key):
            return at
    return NONE


@kernel
def _apply_part(
    tables: Tables, work: Workspace, visitor: Record, event: Record, keys: Array, out: Array
) -> bool:
    buffers, bought = work.buffers[0], event.feedback == FeedbackType.PURCHASE.value
    _make_room(visitor, keys)
    lines = out[buffers.lines_counted :]
    lines = lines[: _write_lines(tables, visitor, event, keys, lines)]
    if lines[-1].role == LineStatus.COUNTED.value:
        return False
    if not (buffers.config.frozen or event.throttled):
        _learn(tables, work, visitor, event, lines)
        observe_basket(tables, lines)
        buffers.lines_counted += len(lines)

    visitor.orders += bought and lines[0].role != LineStatus.COUNTED.value
    for line in lines:
        if line.role == LineStatus.COUNTED.value:
            continue
        add_interests(tables, buffers.config, visitor, line.item, 1 / np.sqrt(len(lines)))
        if bought:
            remember(visitor, line.item, event.time // DAY, times_bought(visitor, line.item) + 1, 0)
        _put_in_basket(visitor, line.item, bought)
    return True


@kernel
def _write_lines(tables: Tables, visitor: Record, event: Record, keys: Array, out: Array) -> int:
    """Write what the order or the cart has already and then what is new, and return how many."""
    bought, size = event.feedback == FeedbackType.PURCHASE.value, 0
    for entry in visitor.basket[: visitor.basket_held]:
        if entry.bought == bought:
            out[size].item, out[size].role = key_of(tables, entry.item), LineStatus.COUNTED.value
            size += 1
    for key in keys:
        at = _place_in_basket(visitor, key)
        if at == NONE or visitor.basket[at].bought != bought:
            again = bought and times_bought(visitor, key) > 0
            out[size].item, out[size].role = (
                key,
                LineStatus.REPURCHASED.value if again else LineStatus.NEW.value,
            )
            size += 1
    for line in out[:size]:
        line.time, line.size, line.bought = event.time, size, bought
        line.after = event.number
    return size


@kernel
def _learn(tables: Tables, work: Workspace, visitor: Record, event: Record, lines: Array) -> None:
    """Hide some new lines in turn, and then the whole of a new basket.

    A line that came by way of the cart has been counted, which would give it away.
    """
    first, hidden = mix(event.id, 0) % len(lines), 0
    for step in range(len(lines)):
        line = lines[(first + step) % len(lines)]
        if line.role == LineStatus.COUNTED.value or _place_in_basket(visitor, line.item) != NONE:
            continue
        if len(lines) > 1:
            _look_for(tables, work, visitor, event, line.item, lines)
        if hidden == 0 and lines[0].role != LineStatus.COUNTED.value:
            _look_for(tables, work, visitor, event, line.item, lines[:0])
        hidden += 1
        if hidden == _HIDDEN:
            break


@kernel
def _look_for(
    tables: Tables, work: Workspace, visitor: Record, event: Record, hidden: int, lines: Array
) -> None:
    buffers, places, today = work.buffers[0], work.places, event.time // DAY
    basket, pool, choice = buffers.basket, buffers.pool, buffers.basket_choice
    basket.size = 0
    for line in lines:
        if line.item != hidden:
            add_to_cart(tables, basket, line.item)
    clear(pool, places)
    # The views that led up to this order would give it away too.
    offer_for_basket(tables, visitor, basket, today, today - 1, pool, places)
    drop_ineligible(tables, visitor, False, event.time, pool, places)
    choose_candidates(pool)
    place = places[row_of(tables.item_index, hidden)]
    for candidate in range(pool.count):
        if pool.candidates[candidate] == place:
            describe_basket(tables, visitor, basket, today, pool, places, choice.signals)
            predict_basket(tables, basket, pool, choice)
            learn_basket(tables.weights, basket, candidate, mix(event.id, hidden), choice)
