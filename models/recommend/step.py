"""The one step that workers and `evaluate` share: events in; slates, visitors and a lesson out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.recommend.event import Event, encode
from models.recommend.learner import RESULT, learn_batch
from models.recommend.lesson import Lesson
from models.recommend.model import Model
from models.recommend.visitor import pack, unpack

END_OF_TIME = 2**62


class Known(NamedTuple):
    """A visitor going into a step."""

    state: bytes | None
    horizon: int  # every event of theirs up to this clock time is in the batch or was before it


class Updated(NamedTuple):
    """A visitor coming out of a step."""

    state: bytes
    heard: int | None  # the clock time from which they time out; None once they have


class Stepped(NamedTuple):
    results: Array  # one learner.RESULT for each event
    visitors: dict[str, Updated]
    lesson: Lesson


def step(model: Model, visitors: Mapping[str, Known], events: Sequence[Event]) -> Stepped:
    """Learn from the events in order. The model is left as if it had followed the lesson.

    `visitors` holds everyone who has an event, and anyone whose session may be due to time out.
    How events are cut into batches makes no difference to what is learned or recommended.
    """
    records = unpack([known.state for known in visitors.values()])
    horizons = np.array([known.horizon for known in visitors.values()], np.int64)
    rows = {visitor_id: row for row, visitor_id in enumerate(visitors)}
    encoded = encode(events, [rows[event.visitor_id] for event in events])
    viewed = [event.item_id for event in events]
    served = [item_id for event in events if event.served for item_id in event.served]
    new_items = model.add_items(list(dict.fromkeys(viewed + served)))
    results = np.zeros(len(events), RESULT)
    before = model.tables.weights.copy()

    learn_batch(model.tables, model.workspace, records, horizons, encoded, results)

    changed = np.flatnonzero(model.tables.weights != before)
    transitions = results["transition"]
    lesson = Lesson(
        new_items=new_items,
        transitions=transitions[transitions["item"] != 0].tobytes(),
        changed=changed.astype("<i4").tobytes(),
        changes=(model.tables.weights[changed] - before[changed]).astype("<i4").tobytes(),
    )
    heard = np.ma.array(records["clock"], mask=~records["active"]).tolist()
    updated = dict(zip(visitors, map(Updated, pack(records), heard), strict=True))
    return Stepped(results, updated, lesson)
