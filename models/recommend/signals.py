"""Describes each shortlisted candidate by its signals, and notes them in the visitor's record."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.ontology.records import ITEM_CONCEPTS
from trodden.models.prefetch import prefetch
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.newcomers import is_newcomer, views_since
from trodden.models.recommend.popularity import BRIEF, LONG, MEDIUM, log_views
from trodden.models.recommend.signal import INPUTS, LEVEL, ROW_SIGNALS, Signal
from trodden.models.recommend.state import position_in_session, session_span
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import CANDIDATES, HISTORY, INTERESTS
from trodden.models.recommend.workspace import Workspace

_SHARE = 2048.0  # shares from 1/2048 up can be told apart
_COUNT = 4.0

_X, _U = 0, 1  # columns of Workspace.by_concept


@kernel
def log_byte(value: float) -> int:
    """About 16 log2(1 + value), read off the float's exponent and leading bits."""
    return min(int(np.float32(1 + value).view(np.int32) >> 19) - 127 * LEVEL, 255)


@kernel
def describe(tables: Tables, work: Workspace, visitor: Record) -> None:
    scratch = work.scratch[0]
    visitor.candidates[:] = 0
    visitor.signals[:] = 0
    _describe_rows(scratch, visitor)  # while the candidates' items come from memory
    for candidate in range(scratch.chosen):
        item = tables.items[scratch.pool[scratch.shortlist[candidate]]]
        visitor.candidates[candidate] = item.key
        prefetch(tables.concepts, item.concepts[0])
        _describe_traffic(visitor, candidate, item, tables.ticks[0])
        _describe_arrival(tables, scratch, visitor, candidate)
    _describe_concepts(tables, work, visitor)
    _describe_history(visitor)
    _describe_context(tables, scratch, visitor)
    for signal in range(INPUTS):
        if scratch.rules.muted >> signal & 1:
            visitor.signals[signal] = 0


@kernel
def _describe_rows(scratch: Record, visitor: Record) -> None:
    for candidate in range(scratch.chosen):
        place = scratch.shortlist[candidate]
        for signal in range(ROW_SIGNALS):
            counted = signal in (Signal.NEXT_COUNT.value, Signal.PAIR_COUNT.value)
            unit = np.float32(_COUNT if counted else _SHARE)
            visitor.signals[signal, candidate] = log_byte(unit * scratch.evidence[place, signal])


@kernel
def _describe_traffic(visitor: Record, candidate: int, item: Record, tick: int) -> None:
    signals = visitor.signals
    for signal, scale in (
        (Signal.VIEWS_BRIEF.value, BRIEF),
        (Signal.VIEWS_MEDIUM.value, MEDIUM),
        (Signal.VIEWS_LONG.value, LONG),
    ):
        signals[signal, candidate] = min(max(LEVEL * (log_views(item, scale, tick) + 4), 0), 255)
    signals[Signal.UNVIEWED_FOR.value, candidate] = log_byte((tick - item.last_viewed) / 4)
    signals[Signal.REVISIT_RATE.value, candidate] = _rate_byte(item.revisits, item.views)


@kernel
def _describe_arrival(tables: Tables, scratch: Record, visitor: Record, candidate: int) -> None:
    """Hold nothing against a candidate that happened before it arrived."""
    place, tick = scratch.shortlist[candidate], tables.ticks[0]
    item, current = tables.items[scratch.pool[place]], tables.items[scratch.history[0]]
    total = tables.next_rows[current.row].total
    chances = min(total, views_since(current, item, tick))
    share = scratch.evidence[place, Signal.NEXT_SHARE.value] * (total + 1) / (chances + 1)
    visitor.signals[Signal.NEXT_SHARE.value, candidate] = log_byte(_SHARE * min(share, 1))
    visitor.signals[Signal.EVIDENCE.value, candidate] = log_byte(chances)
    if is_newcomer(item, tick):
        visitor.signals[Signal.NEWNESS.value, candidate] = 4 * LEVEL


@kernel
def _rate_byte(cases: float, views: float) -> int:
    return log_byte(256 * (cases + 0.2) / (views + 2))


@kernel
def _describe_concepts(tables: Tables, work: Workspace, visitor: Record) -> None:
    scratch = work.scratch[0]
    if visitor.concepts[0] == 0:  # nothing that the visitor viewed has a concept
        return
    spread(tables, work, visitor, 1.0)
    for candidate in range(scratch.chosen):
        item = tables.items[scratch.pool[scratch.shortlist[candidate]]]
        interest, affinity = cosines(work, item)
        visitor.signals[Signal.INTEREST.value, candidate] = 160 * interest
        visitor.signals[Signal.AFFINITY.value, candidate] = 160 * affinity
        visitor.signals[Signal.TREND.value, candidate] = _trend_byte(tables, item)
    spread(tables, work, visitor, 0.0)


@kernel
def _trend_byte(tables: Tables, item: Record) -> int:
    total, concepts = np.float32(0), 0
    for concept in item.concepts:
        if concept == 0:  # they fill from the front
            break
        total += tables.concepts[np.uint32(concept)].trend
        concepts += 1
    return min(max(int(80 + 3 * LEVEL * total / max(concepts, 1)), 0), 255)


@kernel
def cosines(work: Workspace, item: Record) -> tuple[float, float]:
    """Of the item's u with x(s) and with the current item's u, once those have been spread."""
    interest = affinity = np.float32(0)
    for entry in range(ITEM_CONCEPTS):
        concept = np.uint32(item.concepts[entry])
        if concept == 0:
            break
        interest += work.by_concept[concept, _X] * item.influence[entry]
        affinity += work.by_concept[concept, _U] * item.influence[entry]
    unit = 1 / max(item.norm, 1e-6)
    return float(interest * unit), float(affinity * unit)


@kernel
def spread(tables: Tables, work: Workspace, visitor: Record, length: float) -> None:
    """Write x(s) and the current item's u into the workspace, each scaled to this length."""
    squares = 1e-12
    for interest in visitor.interest:
        squares += interest * interest
    unit = length / np.sqrt(squares)
    for entry in range(INTERESTS):
        concept = slot_of(tables.concept_index, visitor.concepts[entry])
        work.by_concept[concept, _X] = visitor.interest[entry] * unit
    current = tables.items[work.scratch[0].history[0]]
    unit = length / max(current.norm, 1e-6)
    for entry in range(ITEM_CONCEPTS):
        work.by_concept[current.concepts[entry], _U] = current.influence[entry] * unit


@kernel
def _describe_history(visitor: Record) -> None:
    signals, span = visitor.signals, session_span(visitor)
    current = visitor.history[0]
    came_from = 1  # where the visitor was before first reaching the current item
    for position in range(1, span):
        if visitor.history[position] == current:
            came_from = position + 1
    for position in range(min(visitor.views, HISTORY) - 1, 0, -1):
        candidate = candidate_of(visitor, visitor.history[position])
        if candidate < 0:
            continue
        relation = 1  # seen in an earlier session
        if position < span:
            relation = 2
            if position == came_from:
                relation = 4
            elif position + 1 < span and visitor.history[position + 1] == current:
                relation = 3  # already tried from the current item
        signals[Signal.POSITION.value, candidate] = _position_byte(position)
        signals[Signal.TIMES_SEEN.value, candidate] = min(
            signals[Signal.TIMES_SEEN.value, candidate] + LEVEL, 255
        )
        signals[Signal.RELATION.value, candidate] = max(
            signals[Signal.RELATION.value, candidate], relation * LEVEL
        )


@kernel
def _position_byte(position: int) -> int:
    return 2 * log_byte(position)


@kernel
def _describe_context(tables: Tables, scratch: Record, visitor: Record) -> None:
    signals, item = visitor.signals, tables.items[scratch.history[0]]
    returned = max(position_in_session(visitor, visitor.history[0], 1), 0)
    signals[Signal.DEPTH.value] = min(2 * log_byte(visitor.depth - 1), 255)
    signals[Signal.DWELL.value] = log_byte(visitor.dwell / 1000)
    signals[Signal.RETREAT_RATE.value] = _rate_byte(item.retreats, item.views)
    signals[Signal.RETURNED.value] = _position_byte(returned)
    visitor.evidence = log_byte(tables.next_rows[item.row].total)


@kernel
def candidate_of(visitor: Record, item_key: int) -> int:
    """Which of the pending candidates this item is, or -1."""
    found = -1
    for candidate in range(CANDIDATES):
        found = max(found, candidate if visitor.candidates[candidate] == item_key else -1)
    return found if item_key != 0 else -1
