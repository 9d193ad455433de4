"""The loop that learns from a batch of events, strictly one event after another."""

import heapq

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.prefetch import prefetch
from trodden.models.recommend.choice import lift
from trodden.models.recommend.deeds import note_deed
from trodden.models.recommend.event import Effect
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.policies import decide, settle
from trodden.models.recommend.repeats import is_news
from trodden.models.recommend.sessions import (
    SESSION_TIMEOUT,
    Fate,
    admit,
    ends_session,
    erase,
    fall_idle,
    forget_session,
    hear,
)
from trodden.models.recommend.sighting import MOST_SURPRISE, SIGHTING, sight
from trodden.models.recommend.signal import Signal
from trodden.models.recommend.signals import candidate_of
from trodden.models.recommend.state import (
    advance,
    insert,
    position_in_session,
    session_span,
    views_after,
)
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.traffic import TRANSITION, WINDOW, observe, prefetch_pair
from trodden.models.recommend.value import NONE, reinforce
from trodden.models.recommend.visitor import CANDIDATES, SLATE
from trodden.models.recommend.workspace import Workspace

RESULT = np.dtype(
    [
        ("slate", SLATE),
        ("candidates", "i8", CANDIDATES),
        ("merits", "f4", CANDIDATES),
        ("transition", TRANSITION),  # its item is 0 if there was nothing to count
        ("sighting", SIGHTING),
        ("fate", "u1"),
        ("parted", "?"),  # whatever session the visitor had is over
        ("continued", "?"),  # the view had a slate before it in its session
        ("followed", "?"),  # and was in it
        ("rewarded", "?"),  # and earned the reward for that
    ],
    align=True,
)


@entry_kernel
def learn_batch(
    tables: Tables, work: Workspace, visitors: Array, horizons: Array, events: Array, results: Array
) -> None:
    """Apply the events, and time out each session at the point between them where it is due."""
    due = [
        (visitors[row].clock, visitors[row].ids[0], row)
        for row in range(len(visitors))
        if visitors[row].active
    ]
    heapq.heapify(due)
    for at in range(len(events) + 1):
        while due and (at == len(events) or due[0][0] + SESSION_TIMEOUT < events[at].clock):
            heard, _, row = heapq.heappop(due)
            visitor = visitors[row]
            if visitor.clock == heard and heard + SESSION_TIMEOUT < horizons[row]:
                _end_session(tables, work, visitor)
                fall_idle(visitor)
        if at < len(events):
            event = events[at]
            _prefetch_next(tables, visitors, events[min(at + 1, len(events) - 1)])
            visitor = visitors[event.visitor]
            _apply(tables, work, visitors, event, results[at])
            if results[at].fate == Fate.APPLIED.value and visitor.active:
                heapq.heappush(due, (visitor.clock, visitor.ids[0], event.visitor))


@kernel
def _prefetch_next(tables: Tables, visitors: Array, event: Record) -> None:
    prefetch(tables.items, slot_of(tables.item_index, event.item))
    prefetch_pair(tables, visitors[event.visitor].history[0], event.item)


@kernel
def _apply(tables: Tables, work: Workspace, visitors: Array, event: Record, result: Record) -> None:
    visitor = visitors[event.visitor]
    if event.effect == Effect.ERASE.value:
        erase(visitor)
        return
    result.fate = admit(visitor, event).value
    if result.fate != Fate.APPLIED.value:
        return
    logs_in = event.effect == Effect.LOGIN.value  # the merged history starts a new session
    result.parted = not visitor.active or logs_in or ends_session(visitor, event)
    if result.parted:
        _end_session(tables, work, visitor)
    hear(visitor, event)
    if event.item == 0:
        note_deed(visitors, visitor, event)
        return
    event.shown |= event.answered and event.id == visitor.seen_early
    overtaken = 0 if event.answered else views_after(visitor, event.time)
    if overtaken:
        _straggle(tables, work, visitor, event, overtaken, result)
        return
    if visitor.depth == 0 or event.item != visitor.history[0]:
        _view(tables, work, visitor, event, result)
    elif event.answered:  # a reload teaches nothing, but it may have shown another slate
        decide(tables, work, visitor, event)
    result.slate = visitor.slate


@kernel
def _view(tables: Tables, work: Workspace, visitor: Record, view: Record, result: Record) -> None:
    scratch, error = work.scratch[0], 0.0
    rules, chosen = scratch.rules, candidate_of(visitor, view.item)
    result.continued = visitor.depth > 0
    result.followed = result.continued and _follows_slate(visitor, view)
    visitor.earns |= view.slate_id != 0 and view.slate_id == visitor.slate_id  # it was clicked
    result.rewarded = result.followed and visitor.earns
    visitor.teaches = not (rules.frozen or view.throttled) and is_news(visitor, view.item)
    if visitor.teaches:
        _note_transition(tables, visitor, view, chosen, 0, result.transition)
        sight(tables, view, result.transition.before[0], result.sighting)
        if result.continued:
            error = settle(tables, work, visitor, chosen, result.rewarded)
            _sight_outcome(scratch, visitor, view, chosen, result)
        observe(tables, result.transition)
    else:
        visitor.earned, visitor.traces[:] = 0, 0

    advance(tables, rules, visitor, view.item, view.time)
    next_value = decide(tables, work, visitor, view)
    reinforce(tables.weights, rules, visitor, error + rules.gamma * next_value)
    for candidate in range(CANDIDATES):
        result.candidates[candidate] = visitor.candidates[candidate]
        result.merits[candidate] = scratch.merit[candidate]


@kernel
def _sight_outcome(
    scratch: Record, visitor: Record, view: Record, chosen: int, result: Record
) -> None:
    sighting = result.sighting
    sighting.continued, sighting.followed = True, result.followed
    sighting.shown = visitor.earns and view.live and not scratch.rules.shadow
    bits = MOST_SURPRISE if chosen == NONE else -np.log2(scratch.chance[chosen])
    sighting.surprise = min(bits, MOST_SURPRISE)


@kernel
def _straggle(
    tables: Tables, work: Workspace, visitor: Record, view: Record, at: int, result: Record
) -> None:
    """A view that later ones have overtaken is counted, and takes its true place in the history.

    Its page has been left, so it gets the pending slate, less its own item.
    """
    rules = work.scratch[0].rules
    if not (rules.frozen or view.throttled) and is_news(visitor, view.item):
        _note_transition(tables, visitor, view, NONE, at, result.transition)
        observe(tables, result.transition)
    insert(tables, rules, visitor, view.item, view.time, at)
    result.slate = visitor.slate
    for slot, item in enumerate(visitor.slate.items):
        result.slate.items[slot] = item if item != view.item else 0


@kernel
def _note_transition(
    tables: Tables, visitor: Record, view: Record, chosen: int, at: int, transition: Record
) -> None:
    transition.item = view.item
    # Counted in full, the clicks that slates cause would make the slates of tomorrow.
    slot = 0 if chosen == NONE else visitor.signals[Signal.SLOT.value, chosen]
    transition.amount = 1 / lift(tables.weights, slot)
    transition.revisit = position_in_session(visitor, view.item, at) >= 0
    for position in range(at, min(session_span(visitor), at + WINDOW)):
        transition.before[position - at] = visitor.history[position]


@kernel
def _follows_slate(visitor: Record, view: Record) -> bool:
    offered = False
    for item in visitor.slate.items:
        offered |= item == view.item
    return offered and (view.slate_id == 0 or view.slate_id == visitor.slate_id)


@kernel
def _end_session(tables: Tables, work: Workspace, visitor: Record) -> None:
    """The terminal update: the pending slate was not followed, and no value comes after it."""
    rules = work.scratch[0].rules
    if visitor.depth > 0 and visitor.teaches and not rules.frozen:
        reinforce(tables.weights, rules, visitor, settle(tables, work, visitor, NONE, False))
    forget_session(visitor)
