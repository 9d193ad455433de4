"""An event as the learner takes it, and its encoding for the kernels."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from models.arrays import Array
from models.recommend.keys import keys_of
from models.recommend.visitor import SLATE_SIZE
from models.tightening.search import Move


class Event(msgspec.Struct, gc=False):
    """A view, a searcher's move, a deed, or else a session's end. Times are epoch milliseconds."""

    id: str
    visitor_id: str
    item_id: str
    time: int  # when it happened
    clock: int  # when it was heard of, which is what sessions time out by
    session_id: str = ""
    slate_id: str = ""  # the slate that the visitor clicked to get here
    served: Sequence[str] | None = None  # the items shown, if the view was answered already
    search: Move | None = None
    deed: str = ""  # the type of an event that earns a reward, such as a purchase


ENCODED = np.dtype(
    [
        ("id", "i8"),
        ("visitor", "i8"),  # row in the batch's visitors
        ("item", "i8"),
        ("time", "i8"),
        ("clock", "i8"),
        ("session", "i8"),
        ("slate_id", "i8"),
        ("served", "i8", SLATE_SIZE),
        ("reward", "f4"),
        ("shown", "?"),
        ("closes", "?"),  # it is the end of a session
    ],
    align=True,
)


def encode(events: Sequence[Event], rows: Sequence[int], rewards: Mapping[str, float]) -> Array:
    """`rows` says which row of the batch's visitors each event belongs to."""
    encoded = np.zeros(len(events), ENCODED)
    encoded["id"] = keys_of([event.id for event in events])
    encoded["visitor"] = rows
    encoded["item"] = keys_of([event.item_id for event in events])
    encoded["time"] = [event.time for event in events]
    encoded["clock"] = [event.clock for event in events]
    encoded["session"] = keys_of([event.session_id for event in events])
    encoded["slate_id"] = keys_of([event.slate_id for event in events])
    for row in np.flatnonzero(encoded["item"] == 0).tolist():
        move = events[row].search
        kind = move.kind if move else events[row].deed
        encoded["closes"][row], encoded["reward"][row] = not kind, rewards.get(kind, 0)
    for row, event in enumerate(events):
        if event.served is not None:
            encoded["shown"][row] = True
            encoded["served"][row, : len(event.served)] = keys_of(event.served)
    return encoded
