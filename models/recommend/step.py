"""The one step that workers and `evaluate` share: events in; slates, visitors and a lesson out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.monitoring.sightings import Sightings, pack_searches
from trodden.models.recommend.event import Effect, Event, encode
from trodden.models.recommend.keys import keys_of
from trodden.models.recommend.learner import RESULT, learn_batch
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.model import Model
from trodden.models.recommend.sessions import Fate
from trodden.models.recommend.sighting import COHORTS
from trodden.models.recommend.visitor import pack, searches_in, unpack
from trodden.models.recommend.weights import is_visit_count
from trodden.models.tightening.search import ImpossibleMoveError, Trail
from trodden.models.tightening.tracking import Searches

END_OF_TIME = 2**62
MAX_UNLISTED = 50_000  # items beside a catalogue, after which live views add no more to the model


class Known(NamedTuple):
    """A visitor going into a step."""

    state: bytes | None
    horizon: int  # every event of theirs up to this clock time is in the batch or was before it


class Updated(NamedTuple):
    """A visitor coming out of a step."""

    state: bytes  # empty if there is nothing to keep
    heard: int | None  # the clock time from which they time out; None once they have


class Stepped(NamedTuple):
    results: Array  # one learner.RESULT for each event
    visitors: dict[str, Updated]
    lesson: Lesson
    trails: list[tuple[str, Trail]]  # the searches that ended, with their visitor's id
    impossible: dict[int, str]  # by event, why its move was set aside


def step(
    model: Model, visitors: Mapping[str, Known], events: Sequence[Event], share: float = 1
) -> Stepped:
    """Learn from the events in order. The model is left as if it had followed the lesson.

    `visitors` holds everyone who has an event, the subject of each login, and anyone whose
    session may be due to time out. How events are cut into batches makes no difference to what is
    learned or recommended.

    `share` is this learner's part of the traffic, and scales its changes to the weights. Several
    workers each move a busy weight all the way in one batch, so the sum would overshoot.
    """
    states = [known.state for known in visitors.values()]
    records = unpack(states)
    searches = Searches(searches_in(records, states))
    horizons = np.array([known.horizon for known in visitors.values()], np.int64)
    rows = {visitor_id: row for row, visitor_id in enumerate(visitors)}
    encoded = encode(events, [rows[event.visitor_id] for event in events], model.rules.rewards)
    for at in np.flatnonzero(encoded["effect"] == Effect.LOGIN).tolist():
        encoded["subject"][at] = rows[events[at].subject]
    new_items = model.add_items(_items_to_add(model, events))
    results = np.zeros(len(events), RESULT)
    before = model.tables.weights.copy()

    learn_batch(model.tables, model.workspace, records, horizons, encoded, results)
    impossible = _follow_searches(searches, events, encoded, results)
    for row in [row for row in searches.open if not records["active"][row]]:
        searches.abandon(row)

    heard = [clock if active else None for active, clock in records[["active", "clock"]].tolist()]
    visitor_ids, updated = list(visitors), map(Updated, pack(records, searches.stored()), heard)
    cohorts = (keys_of(visitor_ids) % COHORTS)[encoded["visitor"]]
    sightings = _sightings(model, results, cohorts, [trail for _, trail in searches.ended])
    lesson = _lesson(new_items, results["transition"], before, model.tables.weights, share)
    return Stepped(
        results,
        dict(zip(visitor_ids, updated, strict=True)),
        replace(lesson, sightings=sightings),
        [(visitor_ids[row], trail) for row, trail in searches.ended],
        impossible,
    )


def _items_to_add(model: Model, events: Sequence[Event]) -> list[str]:
    full = model.unlisted() >= MAX_UNLISTED
    named = [it.item_id for it in events if not (it.throttled or (full and it.live))]
    named += [item_id for event in events if event.served for item_id in event.served.items]
    return list(dict.fromkeys(named))


def _follow_searches(
    searches: Searches, events: Sequence[Event], encoded: Array, results: Array
) -> dict[int, str]:
    moves = (encoded["item"] == 0) & ~encoded["closes"] & (results["fate"] == Fate.APPLIED)
    searching = np.isin(encoded["visitor"], [*searches.open, *encoded["visitor"][moves]])
    impossible = {}
    for at in np.flatnonzero(moves | searching & results["parted"]).tolist():
        event, row = events[at], int(encoded["visitor"][at])
        if encoded["effect"][at] == Effect.ERASE:
            searches.open.pop(row, None)
        elif results["parted"][at]:
            searches.abandon(row)
        if event.search and event.throttled:  # a search with a move missing would mislead
            searches.open.pop(row, None)
        # With no search open, an add_to_cart is only a deed.
        elif event.search and (row in searches.open or event.search.kind != "add_to_cart"):
            try:
                name = f"{event.time} {event.visitor_id} {event.id}"
                searches.make(row, event.search, event.time, name)
            except ImpossibleMoveError as error:
                results["fate"][at], impossible[at] = Fate.IMPOSSIBLE, str(error)
    return impossible


def _sightings(model: Model, results: Array, cohorts: Array, trails: list[Trail]) -> Sightings:
    sighted = results["sighting"]
    sighted["cohort"], sighted["slate"] = cohorts, results["slate"]["items"]
    views = sighted[sighted["seen"]]
    themes = set(views["themes"].ravel().tolist()) - {0}
    names = {key: model.concept_names.get(key) or model.item_ids[key] for key in themes}
    return Sightings(views.tobytes(), pack_searches(trails), names)


def _lesson(
    new_items: list[str], transitions: Array, before: Array, after: Array, share: float
) -> Lesson:
    changed = np.flatnonzero(after != before)
    if share != 1:
        scaled = changed[~is_visit_count(changed)]
        after[scaled] = before[scaled] + np.rint(share * (after[scaled] - before[scaled]))
    return Lesson(
        new_items=new_items,
        transitions=transitions[transitions["item"] != 0].tobytes(),
        changed=changed.astype("<i4").tobytes(),
        changes=(after[changed] - before[changed]).astype("<i4").tobytes(),
    )
