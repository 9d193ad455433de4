"""Applies one view: credits its click, learns the step that led to it, and notes its slate."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.attribution import (
    credit_click,
    credit_overtaken,
    learn_from_later_view,
    note_slate,
    pass_over,
)
from trodden.models.recommend.event import served_span
from trodden.models.recommend.hashing import low_bits
from trodden.models.recommend.policy import learn_outcome, respond
from trodden.models.recommend.predictions import MOST_SURPRISE, record_view
from trodden.models.recommend.ranking.choice import position_bias
from trodden.models.recommend.retrieval.neighbours import WINDOW, observe, prefetch_lists
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.sarsa import reinforce
from trodden.models.recommend.visitor.history import (
    candidate_of,
    insert,
    is_reload,
    position_in_session,
    session_span,
    views_after,
)
from trodden.models.recommend.visitor.impressions import saw_a_slate
from trodden.models.recommend.visitor.record import NONE, SLATE_SIZE
from trodden.models.recommend.visitor.sessions import is_new_step
from trodden.models.recommend.workspace import Workspace


@kernel
def apply_view(
    tables: Tables, work: Workspace, visitor: Record, view: Record, keys: Array, result: Record
) -> None:
    """`keys` are the batch's, with any slate that it was answered with. `result` is a RESULT."""
    config, was_shown = work.buffers[0].config, saw_a_slate(visitor)
    learns, later_views = not (config.frozen or view.throttled), views_after(visitor, view.time)
    click = credit_click(tables.weights, visitor, view, learns, later_views > 0, result)
    if later_views == 0 and not is_reload(visitor, view.item):
        result.continued |= visitor.depth > 0 or was_shown
        result.followed |= not was_shown and visitor.depth > 0 and view.item in visitor.forecast
        result.prediction.shown = (was_shown or result.clicked) and view.live
        prefetch_lists(tables, view.item)  # these come from memory while the weights learn
        prefetch_lists(tables, visitor.history[0])
        pass_over(tables.weights, visitor, learns)
        if learns:
            learn_from_later_view(tables.weights, visitor, view.item)
        _step_on(tables, work, visitor, view, keys, click, result)
        return

    # A reload teaches nothing. A view that later ones have overtaken takes its true place.
    if later_views and learns and is_new_step(visitor, view.item):
        _note_transition(tables, visitor, view, click, later_views, result.transition)
        observe(tables, result.transition)
    result.slate = visitor.slate
    for slot, item in enumerate(visitor.slate.items):
        result.slate.items[slot] = item if item != view.item else 0
    if view.answered:
        next_item = visitor.history[later_views - 1] if later_views else 0
        apply_slate(tables, work, visitor, view, keys, next_item, result)
    elif view.live:
        ranking = work.buffers[0].ranking
        note_slate(visitor, visitor, ranking, view, result.slate.items, False, result)
    if later_views:
        insert(tables, config, visitor, view.item, view.time, later_views)


@kernel
def _step_on(
    tables: Tables,
    work: Workspace,
    visitor: Record,
    view: Record,
    keys: Array,
    click: int,
    result: Record,
) -> None:
    """Learn what came of the pending step, decide on the next slate, and make SARSA's update."""
    buffers, error = work.buffers[0], 0.0
    config, chosen = buffers.config, candidate_of(visitor, view.item)
    visitor.teaches = not (config.frozen or view.throttled) and is_new_step(visitor, view.item)
    if visitor.teaches:
        _note_transition(tables, visitor, view, click, 0, result.transition)
        for key in visitor.history[1:WINDOW]:
            prefetch_lists(tables, key)
        previous = visitor.history[0] if visitor.depth > 0 else 0
        record_view(tables, view, previous, buffers.baseline, result.prediction)
        if visitor.depth > 0:
            rewarded = result.clicked or (result.followed and visitor.earns)
            error = learn_outcome(tables, work, visitor, chosen, rewarded)
            _record_outcome(buffers.choice, chosen, result)
        observe(tables, result.transition)
    else:
        visitor.earned, visitor.traces[:] = 0, 0

    next_value = respond(tables, work, view, keys, visitor, result.ranked)
    reinforce(tables.weights, config, visitor, error + config.gamma * next_value)
    result.slate, ranking, teaches = visitor.slate, buffers.ranking, visitor.teaches
    if view.answered:
        note_slate(visitor, visitor, ranking, view, keys[served_span(view)], teaches, result)
    elif not visitor.earns:  # the site may show it, from the recommendations topic
        note_slate(visitor, visitor, ranking, view, visitor.slate.items, teaches, result)


@kernel
def apply_slate(
    tables: Tables,
    work: Workspace,
    visitor: Record,
    event: Record,
    keys: Array,
    next_item: int,
    result: Record,
) -> None:
    """Note a served slate that is no step: with no view, a page's second, or an overtaken one."""
    buffers, served = work.buffers[0], keys[served_span(event)]
    if len(served) == 0:
        return
    buffers.visitor = visitor
    respond(tables, work, event, keys, buffers.visitor, result.ranked)
    result.slate = buffers.visitor.slate
    # Like a step, one slate teaches only so often.
    teaches = not (buffers.config.frozen or event.throttled) and is_new_step(visitor, ~served[0])
    note_slate(visitor, buffers.visitor, buffers.ranking, event, served, teaches, result)
    if result.served:
        credit_overtaken(tables.weights, visitor, event.id, next_item, result)


@kernel
def _record_outcome(choice: Record, chosen: int, result: Record) -> None:
    prediction = result.prediction
    prediction.continued, prediction.followed = True, result.followed
    bits = MOST_SURPRISE if chosen == NONE else -np.log2(choice.chance[chosen])
    prediction.surprise = min(bits, MOST_SURPRISE)


@kernel
def _note_transition(
    tables: Tables, visitor: Record, view: Record, click: int, at: int, transition: Record
) -> None:
    """The view follows the history from this position on, or else the page of its click."""
    transition.item, transition.amount, span = view.item, 1, session_span(visitor)
    transition.time = view.time
    transition.revisit = position_in_session(visitor, view.item, at) >= 0
    if click != NONE:
        # Counted in full, the clicks that slates cause would make the slates of tomorrow.
        impression = visitor.impressions[click]
        transition.amount /= position_bias(tables.weights, min(1 + impression.slot, SLATE_SIZE))
        while at < span and low_bits(visitor.history[at]) != impression.origin:
            at += 1
    for position in range(at, min(span, at + WINDOW)):
        transition.before[position - at] = visitor.history[position]
