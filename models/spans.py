"""Reads and sets the spans of time in which a visitor's event ids have been forgotten.

A replayed event within one is late. So a log whose learning has been undone can teach again only
once its visitors have their earlier spans back.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from trodden.models.pipeline import VisitorInput, apply_events
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.record import SPAN_KINDS, SPANS
from trodden.models.recommend.visitor.storage import VisitorBatch, VisitorUpdate
from trodden.models.times import NEVER

Spans: TypeAlias = list[tuple[int, int, int]]  # start, end and kind


def spans_of(states: Mapping[str, bytes | None]) -> dict[str, Spans]:
    """Those that each visitor has once they are idle."""
    records = VisitorBatch(states).records
    if records["active"].any():
        ending = {who: VisitorInput(state, NEVER) for who, state in states.items()}
        idle = apply_events(Model(), ending, []).visitors
        records = VisitorBatch({who: idle[who].state for who in states}).records
    lists = zip(states, records["spans"].tolist(), records["spans_held"].tolist(), strict=True)
    return {who: spans[:held] for who, spans, held in lists}


def with_spans(
    states: Mapping[str, bytes | None], spans: Mapping[str, Sequence[tuple[int, int, int]]]
) -> dict[str, VisitorUpdate]:
    """Nothing else of a visitor changes, and one who has no state gets none."""
    batch = VisitorBatch({who: state for who, state in states.items() if state})
    for who, row in batch.rows.items():
        possible = (it for it in spans[who] if _is_span(*it))
        held = list(possible)[: SPANS + SPAN_KINDS - 1]  # the learner needs room for one more
        batch.records["spans_held"][row] = len(held)
        for place, span in enumerate(held):
            batch.records["spans"][row, place] = span
    return batch.updates()


def _is_span(start: int, end: int, kind: int) -> bool:
    return -NEVER < start <= end < NEVER and 0 <= kind < SPAN_KINDS
