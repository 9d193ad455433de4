"""An event as the learner takes it, and its encoding for the kernels."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from struct import Struct

import msgspec
import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.hashing import bits_of
from trodden.models.recommend.visitor.record import SLATE_SIZE
from trodden.models.tightening.search import Move


class Served(msgspec.Struct, gc=False):
    """The slate with which a view has been answered already."""

    items: Sequence[str]
    explored: bool = False
    shown: bool = True  # or else the site reports an impression when it is
    held_out: bool = False  # the holdout's baseline chose it


class Event(msgspec.Struct, gc=False):
    """A view, a searcher's move, feedback or a session's end. Times are epoch milliseconds."""

    id: str
    visitor_id: str
    item_id: str
    time: int  # when it happened
    ingestion_time: int  # when it reached Trodden, which is what sessions time out by
    session_id: str = ""
    slate_id: str = ""  # the slate that the visitor clicked to get here, or has seen
    served: Served | None = None
    search: Move | None = None
    feedback: str = ""  # its type, if it earns a reward or is a FeedbackType
    subject: str = ""  # the item of a purchase, or the anonymous visitor of a login
    live: bool = False
    throttled: bool = False  # it moves its visitor on, but the model learns nothing from it

    @property
    def kind(self) -> str:
        """The type of a move or of feedback, by which it is rewarded."""
        return self.search.kind if self.search else self.feedback

    @property
    def anonymous_id(self) -> str:
        """Who the visitor was before, if this is a login."""
        return self.subject if self.feedback == "login" else ""


class FeedbackType(IntEnum):
    """The feedback that changes its visitor, beside earning any reward."""

    NONE = 0
    PURCHASE = 1
    IMPRESSION = 2
    LOGIN = 3
    ERASE = 4


_FEEDBACK_TYPES = {it.name.lower(): it for it in FeedbackType}

ENCODED = np.dtype(
    [
        ("id", "i8"),
        ("visitor", "i8"),  # row in the batch's visitors
        ("item", "i8"),
        ("time", "i8"),
        ("ingestion_time", "i8"),
        ("session", "i8"),
        ("slate_id", "i8"),
        ("subject", "i8"),  # an item's key, or for a login a row in the batch's visitors
        ("reward", "f4"),
        ("feedback", "u1"),
        ("live", "?"),
        ("throttled", "?"),
        ("closes", "?"),  # it is the end of a session
        ("answered", "?"),  # it has been served a slate
        ("explored", "?"),
        ("shown", "?"),
        ("held_out", "?"),
        ("served", "i8", SLATE_SIZE),
    ],
    align=True,
)
# The same record. Filling numpy's columns one by one would cost a lone request more than ranking.
_pack = Struct(f"QqQqqQQQ fB??? ???? {SLATE_SIZE}Q").pack
_UNANSWERED = (0,) * (4 + SLATE_SIZE)


def encode(events: Sequence[Event], rows: Sequence[int], rewards: Mapping[str, float]) -> Array:
    """`rows` says which row of the batch's visitors each event belongs to."""
    packed = bytearray()
    for event, row in zip(events, rows, strict=True):
        kind, served = "" if event.item_id else event.kind, event.served
        packed += _pack(
            bits_of(event.id),
            row,
            bits_of(event.item_id),
            event.time,
            event.ingestion_time,
            bits_of(event.session_id),
            bits_of(event.slate_id),
            bits_of(event.subject),
            0 if event.throttled else rewards.get(kind, 0),
            _FEEDBACK_TYPES.get(kind, 0),
            event.live,
            event.throttled,
            not (event.item_id or kind),
            *(_slate_fields(served) if served else _UNANSWERED),
        )
    return np.frombuffer(packed, ENCODED)


def _slate_fields(served: Served) -> tuple[int, ...]:
    items = [*served.items, *[""] * SLATE_SIZE][:SLATE_SIZE]
    return True, served.explored, served.shown, served.held_out, *map(bits_of, items)
