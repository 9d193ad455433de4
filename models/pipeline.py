"""What a batch of events goes through, in a worker and in the library alike.

The recommender learns from it, then the visitors' search sessions move on, their orders are
counted, and monitoring is told what happened.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.money.bookkeeping import Bookkeeper
from trodden.models.money.takings import Accounting, MoneyCounts
from trodden.models.monitoring.predictions import PredictionRecords, pack_searches
from trodden.models.monitoring.zero_results import countable
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import Listing, OntologyConfig
from trodden.models.recommend.baskets.sales import LINE
from trodden.models.recommend.event import Event
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.delta import ModelDelta, weight_changes
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.predictions import COHORTS
from trodden.models.recommend.result import RESULT
from trodden.models.recommend.step import Learned, step
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.models.recommend.visitor.storage import VisitorBatch, VisitorUpdate, with_imported
from trodden.models.tightening.search import ImpossibleMoveError, Searches, Trail
from trodden.models.times import NEVER

_UNSET = Accounting()


class VisitorInput(NamedTuple):
    state: bytes | None
    watermark: int  # each event of theirs up to this ingestion time is in the batch or before it


class BatchResult(NamedTuple):
    results: Array  # one RESULT for each event
    visitors: dict[str, VisitorUpdate]
    delta: ModelDelta
    predictions: PredictionRecords
    trails: list[tuple[str, Trail]]  # the searches that ended, with their visitor's id
    impossible: dict[int, str]  # by event, why its move was set aside
    takings: MoneyCounts


class AppliedEvents(NamedTuple):
    results: Array
    visitors: dict[str, VisitorUpdate]
    new_items: list[str]
    lines: Array
    trails: list[tuple[str, Trail]]
    impossible: dict[int, str]
    takings: MoneyCounts


def process_batch(
    model: Model,
    visitors: Mapping[str, VisitorInput],
    events: Sequence[Event],
    share: float = 1,
    accounting: Accounting = _UNSET,
) -> BatchResult:
    """Learn from the events in order. The model is left as if it had applied the delta.

    `visitors` holds everyone who has an event, the anonymous visitor of each login, and anyone
    whose session may be due to time out. `share` is this learner's part of the site's traffic. How
    events are cut into batches makes no difference to what is learned, recommended or counted.
    """
    before = model.tables.weights.copy()
    results, updates, new_items, lines, trails, impossible, takings = apply_events(
        model, visitors, events, accounting
    )
    delta = ModelDelta(
        new_items=new_items,
        transitions=results["transition"][results["transition"]["item"] != 0].tobytes(),
        lines=lines.tobytes(),
        weights=weight_changes(before, model.tables.weights, share),
    )
    cohorts = (keys_of(list(visitors)) % COHORTS)[results["visitor"]]
    predictions = _prediction_records(model, results, cohorts, [it for _, it in trails])
    predictions.zero_results = _zero_results(events, results, cohorts)
    return BatchResult(results, updates, delta, predictions, trails, impossible, takings)


def apply_events(
    model: Model,
    visitors: Mapping[str, VisitorInput],
    events: Sequence[Event],
    accounting: Accounting = _UNSET,
) -> AppliedEvents:
    """All the learning of `process_batch`, without what it makes for replicas and monitoring."""
    batch = VisitorBatch({visitor_id: it.state for visitor_id, it in visitors.items()})
    watermarks = np.array([it.watermark for it in visitors.values()], np.int64)
    books, searches = Bookkeeper(batch, accounting), Searches(batch.searches)
    runs, impossible, start = list[Learned](), dict[int, str](), 0
    while start < len(events) or not runs:  # most batches are one run
        end, counted = books.next_run(events, start)
        until = events[end].ingestion_time if end < len(events) else NEVER
        run = events[start:end]
        runs.append(learned := step(model, batch, np.minimum(watermarks, until), run, counted))
        reasons = _track_searches(searches, batch, run, learned.results)
        impossible |= {start + at: why for at, why in reasons.items()}
        books.count(run, learned.results)
        start = end

    books.store()
    batch.searches, visitor_ids = searches.stored(), list(visitors)
    trails = [(visitor_ids[row], trail) for row, trail in searches.ended]
    results, new_items, lines = _joined(runs)
    updates = batch.updates()
    return AppliedEvents(results, updates, new_items, lines, trails, impossible, books.takings)


def _joined(runs: Sequence[Learned]) -> Learned:
    if len(runs) == 1:
        return runs[0]
    transitions = 0
    for run in runs:
        run.lines["after"] += transitions
        transitions += int(np.count_nonzero(run.results["transition"]["item"]))
    # As bytes, since numpy would compare the fields of each two arrays.
    results = np.frombuffer(bytearray().join(it.results.data for it in runs), RESULT)
    lines = np.frombuffer(bytearray().join(it.lines.data for it in runs), LINE)
    return Learned(results, [item_id for it in runs for item_id in it.new_items], lines)


def _track_searches(
    searches: Searches, batch: VisitorBatch, events: Sequence[Event], results: Array
) -> dict[int, str]:
    """A search ends with its visitor's session. Return why any moves were impossible."""
    searching = [*searches.open, *(batch.rows[it.visitor_id] for it in events if it.search)]
    if not searching:
        return {}
    applied, impossible = results["status"] == EventStatus.APPLIED, {}
    for at in np.flatnonzero(applied & np.isin(results["visitor"], searching)).tolist():
        event, row = events[at], batch.rows[events[at].visitor_id]
        if event.feedback == "erase":
            searches.open.pop(row, None)
        elif results["session_ended"][at]:
            searches.abandon(row)
        if event.search and event.throttled:  # a search with a move missing would mislead
            searches.open.pop(row, None)
        # With no search open, an add_to_cart is only feedback.
        elif event.search and (row in searches.open or event.search.kind != "add_to_cart"):
            try:
                name = f"{event.time} {event.visitor_id} {event.id}"
                searches.make(row, event.search, event.time, name)
            except ImpossibleMoveError as error:
                results["status"][at], impossible[at] = EventStatus.IMPOSSIBLE, str(error)
    for row in [row for row in searches.open if not batch.records["active"][row]]:
        searches.abandon(row)
    return impossible


def _prediction_records(
    model: Model, results: Array, cohorts: Array, trails: list[Trail]
) -> PredictionRecords:
    records = results["prediction"]
    records["cohort"] = cohorts
    records["slate"] = results["slate"]["items"]
    views = records[records["seen"]]
    themes = set(views["themes"].ravel().tolist()) - {0}
    names = {key: model.concept_names.get(key) or model.item_ids[key] for key in themes}
    return PredictionRecords(views.tobytes(), pack_searches(trails), names)


def _zero_results(events: Sequence[Event], results: Array, cohorts: Array) -> list[tuple[str, int]]:
    return [
        (words, int(cohorts[at]))
        for at, event in enumerate(events)
        if event.search and event.search.words and not event.search.count
        if results["status"][at] == EventStatus.APPLIED and not event.throttled
        if (words := countable(event.search.words))
    ]


def warm_up_catalogue() -> Model:
    """Run the kernels that change a model's items, and return that model."""
    model = Model()
    model.upsert(extract_features([Listing("item", "title", "concept")], OntologyConfig()))
    model.apply(ModelDelta(deleted=["another"]))
    return model


def warm_up() -> None:
    """Run every kernel of learning once, so that none is compiled while events wait."""
    model, view = warm_up_catalogue(), Event("view", "visitor", "item", time=1, ingestion_time=1)
    processed = process_batch(model, {"visitor": VisitorInput(None, watermark=1)}, [view])
    with_imported(model.tables, [None], [processed.visitors["visitor"].state])
