"""An event as the learner takes it, and its encoding for the kernels."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import msgspec
import numpy as np

from models.arrays import Array
from models.recommend.keys import keys_of
from models.recommend.visitor import SLATE_SIZE
from models.tightening.search import Move


class Served(msgspec.Struct, gc=False):
    """The slate with which a view has been answered already."""

    items: Sequence[str]
    explored: bool = False
    shown: bool = True  # or else the site reports an impression when it is
    held_out: bool = False  # the holdout's baseline chose it


class Event(msgspec.Struct, gc=False):
    """A view, a searcher's move, a deed, or else a session's end. Times are epoch milliseconds."""

    id: str
    visitor_id: str
    item_id: str
    time: int  # when it happened
    clock: int  # when it was heard of, which is what sessions time out by
    session_id: str = ""
    slate_id: str = ""  # the slate that the visitor clicked to get here, or has seen
    served: Served | None = None
    search: Move | None = None
    deed: str = ""  # its type, if it earns a reward or has an Effect
    subject: str = ""  # the item of a purchase, or the anonymous visitor of a login
    live: bool = False

    @property
    def kind(self) -> str:
        """The type of a move or a deed, by which it is rewarded."""
        return self.search.kind if self.search else self.deed

    @property
    def anonymous_id(self) -> str:
        """Who the visitor was before, if this is a login."""
        return self.subject if self.deed == "login" else ""


class Effect(IntEnum):
    """What the deed of this name does, beside earning any reward."""

    NONE = 0
    PURCHASE = 1
    IMPRESSION = 2
    LOGIN = 3
    ERASE = 4


_EFFECTS = {effect.name.lower(): effect for effect in Effect}

ENCODED = np.dtype(
    [
        ("id", "i8"),
        ("visitor", "i8"),  # row in the batch's visitors
        ("item", "i8"),
        ("time", "i8"),
        ("clock", "i8"),
        ("session", "i8"),
        ("slate_id", "i8"),
        ("subject", "i8"),  # an item's key, or for a login a row in the batch's visitors
        ("served", "i8", SLATE_SIZE),
        ("reward", "f4"),
        ("effect", "u1"),
        ("live", "?"),
        ("answered", "?"),  # it has been served a slate
        ("explored", "?"),
        ("shown", "?"),
        ("held_out", "?"),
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
    encoded["live"] = [event.live for event in events]

    if others := [row for row, event in enumerate(events) if not event.item_id]:
        _encode_others(encoded, others, [events[row] for row in others], rewards)
    if slates := {row: event.served for row, event in enumerate(events) if event.served}:
        _encode_slates(encoded, np.array(list(slates)), list(slates.values()))
    return encoded


def _encode_others(
    encoded: Array, rows: list[int], events: list[Event], rewards: Mapping[str, float]
) -> None:
    kinds = [event.kind for event in events]
    encoded["closes"][rows] = [not kind for kind in kinds]
    encoded["reward"][rows] = [rewards.get(kind, 0) for kind in kinds]
    encoded["effect"][rows] = [_EFFECTS.get(kind, Effect.NONE) for kind in kinds]
    encoded["subject"][rows] = keys_of(event.subject for event in events)


def _encode_slates(encoded: Array, rows: Array, slates: list[Served]) -> None:
    padding = [""] * SLATE_SIZE
    items = keys_of(item for it in slates for item in [*it.items, *padding][:SLATE_SIZE])
    encoded["answered"][rows], encoded["served"][rows] = True, items.reshape(-1, SLATE_SIZE)
    encoded["explored"][rows] = [it.explored for it in slates]
    encoded["shown"][rows] = [it.shown for it in slates]
    encoded["held_out"][rows] = [it.held_out for it in slates]
