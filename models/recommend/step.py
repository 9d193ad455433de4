"""Learns from a batch of events, strictly one after another, and gives each view its slate."""

import heapq
from collections.abc import Sequence

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel, prefetch
from trodden.models.recommend.event import Event, FeedbackType, encode
from trodden.models.recommend.hashing import row_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.policy import RANKED, learn_outcome, respond
from trodden.models.recommend.predictions import MOST_SURPRISE, PREDICTION, record_view
from trodden.models.recommend.ranking.choice import position_bias
from trodden.models.recommend.retrieval.neighbours import TRANSITION, WINDOW, observe, prefetch_pair
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.sarsa import reinforce
from trodden.models.recommend.visitor.feedback import apply_feedback, candidate_of
from trodden.models.recommend.visitor.history import (
    insert,
    is_reload,
    position_in_session,
    session_span,
    views_after,
)
from trodden.models.recommend.visitor.record import NONE, SLATE
from trodden.models.recommend.visitor.sessions import (
    SESSION_TIMEOUT,
    EventStatus,
    deduplicate,
    ends_session,
    erase,
    forget_session,
    is_new_step,
    mark_active,
    mark_idle,
)
from trodden.models.recommend.visitor.storage import VisitorBatch
from trodden.models.recommend.workspace import Workspace

MAX_UNLISTED = 50_000  # items beside a catalogue, after which live views add no more to the model

RESULT = np.dtype(
    [
        ("slate", SLATE),
        ("ranked", RANKED),
        ("transition", TRANSITION),  # its item is 0 if there was nothing to count
        ("prediction", PREDICTION),
        ("visitor", "i4"),  # their row in the batch
        ("status", "u1"),
        ("session_ended", "?"),  # whatever session the visitor had is over
        ("continued", "?"),  # the view had a slate before it in its session
        ("followed", "?"),  # and was in it
        ("rewarded", "?"),  # and earned the reward for that
    ],
    align=True,
)


def step(
    model: Model, visitors: VisitorBatch, watermarks: Array, events: Sequence[Event]
) -> tuple[Array, list[str]]:
    """Update the model and the visitors. Return a RESULT for each event, and the new items."""
    rows = visitors.rows
    encoded = encode(events, [rows[event.visitor_id] for event in events], model.config.rewards)
    for at in np.flatnonzero(encoded["feedback"] == FeedbackType.LOGIN).tolist():
        encoded["subject"][at] = rows[events[at].subject]
    new_items = model.add_items(_items_to_add(model, events))
    results = np.zeros(len(events), RESULT)
    results["visitor"] = encoded["visitor"]
    _learn_batch(model.tables, model.workspace, visitors.records, watermarks, encoded, results)
    return results, new_items


def _items_to_add(model: Model, events: Sequence[Event]) -> list[str]:
    full = model.unlisted() >= MAX_UNLISTED
    named = [it.item_id for it in events if not (it.throttled or (full and it.live))]
    named += [item_id for event in events if event.served for item_id in event.served.items]
    return list(dict.fromkeys(named))


@entry_kernel
def _learn_batch(
    tables: Tables, work: Workspace, visitors: Array, watermarks: Array, events: Array, out: Array
) -> None:
    """Apply the events, and time out each session at the point between them where it is due."""
    due = [
        (visitors[row].ingestion_time, visitors[row].ids[0], row)
        for row in range(len(visitors))
        if visitors[row].active
    ]
    heapq.heapify(due)
    for at in range(len(events) + 1):
        ended = at == len(events)
        while due and (ended or due[0][0] + SESSION_TIMEOUT < events[at].ingestion_time):
            latest, _, row = heapq.heappop(due)
            visitor = visitors[row]
            if visitor.ingestion_time == latest and latest + SESSION_TIMEOUT < watermarks[row]:
                _end_session(tables, work, visitor)
                mark_idle(visitor)
        if not ended:
            event = events[at]
            _prefetch_next(tables, visitors, events[min(at + 1, len(events) - 1)])
            visitor = visitors[event.visitor]
            _apply(tables, work, visitors, event, out[at])
            if out[at].status == EventStatus.APPLIED.value and visitor.active:
                heapq.heappush(due, (visitor.ingestion_time, visitor.ids[0], event.visitor))


@kernel
def _prefetch_next(tables: Tables, visitors: Array, event: Record) -> None:
    prefetch(tables.items, row_of(tables.item_index, event.item))
    prefetch_pair(tables, visitors[event.visitor].history[0], event.item)


@kernel
def _apply(tables: Tables, work: Workspace, visitors: Array, event: Record, result: Record) -> None:
    visitor = visitors[event.visitor]
    if event.feedback == FeedbackType.ERASE.value:
        erase(visitor)
        return
    result.status = deduplicate(visitor, event).value
    if result.status != EventStatus.APPLIED.value:
        return
    logs_in = event.feedback == FeedbackType.LOGIN.value  # the merged history starts a new session
    result.session_ended = not visitor.active or logs_in or ends_session(visitor, event)
    if result.session_ended:
        _end_session(tables, work, visitor)
    mark_active(visitor, event)
    if event.item == 0:
        apply_feedback(visitors, visitor, event)
        return
    event.shown |= event.answered and event.id == visitor.seen_early
    later_views = 0 if event.answered else views_after(visitor, event.time)
    if later_views:
        _apply_out_of_order(tables, work.buffers[0].config, visitor, event, later_views, result)
        return
    if not is_reload(visitor, event.item):
        _apply_view(tables, work, visitor, event, result)
    elif event.answered:  # a reload teaches nothing, but it may have shown another slate
        respond(tables, work, event, visitor, result.ranked)
    result.slate = visitor.slate


@kernel
def _apply_view(
    tables: Tables, work: Workspace, visitor: Record, view: Record, result: Record
) -> None:
    """Learn what came of the pending slate, decide on the next, and make SARSA's update."""
    buffers, error = work.buffers[0], 0.0
    config, chosen = buffers.config, candidate_of(visitor, view.item)
    result.continued = visitor.depth > 0
    result.followed = result.continued and _follows_slate(visitor, view)
    visitor.earns |= view.slate_id != 0 and view.slate_id == visitor.slate_id  # it was clicked
    result.rewarded = result.followed and visitor.earns
    visitor.teaches = not (config.frozen or view.throttled) and is_new_step(visitor, view.item)
    if visitor.teaches:
        _note_transition(tables, visitor, view, chosen, 0, result.transition)
        record_view(tables, view, result.transition.before[0], buffers.baseline, result.prediction)
        if result.continued:
            error = learn_outcome(tables, work, visitor, chosen, result.rewarded)
            _record_outcome(config, buffers.choice, visitor, view, chosen, result)
        observe(tables, result.transition)
    else:
        visitor.earned, visitor.traces[:] = 0, 0

    next_value = respond(tables, work, view, visitor, result.ranked)
    reinforce(tables.weights, config, visitor, error + config.gamma * next_value)


@kernel
def _record_outcome(
    config: Record, choice: Record, visitor: Record, view: Record, chosen: int, result: Record
) -> None:
    prediction = result.prediction
    prediction.continued, prediction.followed = True, result.followed
    prediction.shown = visitor.earns and view.live and not config.shadow
    bits = MOST_SURPRISE if chosen == NONE else -np.log2(choice.chance[chosen])
    prediction.surprise = min(bits, MOST_SURPRISE)


@kernel
def _apply_out_of_order(
    tables: Tables, config: Record, visitor: Record, view: Record, at: int, result: Record
) -> None:
    """A view that later ones have overtaken is counted, and takes its true place in the history.

    Its page has been left, so it gets the pending slate, less its own item.
    """
    if not (config.frozen or view.throttled) and is_new_step(visitor, view.item):
        _note_transition(tables, visitor, view, NONE, at, result.transition)
        observe(tables, result.transition)
    insert(tables, config, visitor, view.item, view.time, at)
    result.slate = visitor.slate
    for slot, item in enumerate(visitor.slate.items):
        result.slate.items[slot] = item if item != view.item else 0


@kernel
def _note_transition(
    tables: Tables, visitor: Record, view: Record, chosen: int, at: int, transition: Record
) -> None:
    transition.item = view.item
    # Counted in full, the clicks that slates cause would make the slates of tomorrow.
    slot = 0 if chosen == NONE else visitor.slots[chosen]
    transition.amount = 1 / position_bias(tables.weights, slot)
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
    config = work.buffers[0].config
    if visitor.depth > 0 and visitor.teaches and not config.frozen:
        error = learn_outcome(tables, work, visitor, NONE, False)
        reinforce(tables.weights, config, visitor, error)
    forget_session(visitor)
