"""A model delta: all that one batch changed in the model, in a form that any replica can apply."""

from functools import cache

import numpy as np
from backports import zstd
from msgspec import Struct, field, msgpack

from trodden.models.arrays import Array
from trodden.models.formats import check_format, copy_by_name
from trodden.models.recommend import format_1
from trodden.models.recommend.model.catalogue import UPSERT, Upserts
from trodden.models.recommend.retrieval.neighbours import TRANSITION
from trodden.models.recommend.weights import LAYOUT, Layout, is_count, places_from

FORMAT = 2


def _packed(layout: Layout) -> bytes:
    return zstd.compress(msgpack.encode(layout))


_OWN_LAYOUT, _LAYOUT_1 = _packed(LAYOUT), _packed(format_1.WEIGHT_LAYOUT)
_UPSERT_1 = np.dtype(
    [
        ("key", "i8"),
        ("concepts", "8i4"),
        ("influence", "8f4"),
        ("elementary", "8u1"),
        ("page_of", "i4"),
        ("terms", [("keys", "24i4"), ("weights", "24f4")]),
    ],
    align=True,
)
_TRANSITION_1 = np.dtype(
    [("item", "<i8"), ("before", "<i8", 6), ("amount", "<f4"), ("revisit", "?")]
)


class WeightChanges(Struct, frozen=True):
    layout: bytes = b""  # of its author's weights
    places: bytes = b""  # in that layout, as little-endian int32
    amounts: bytes = b""  # to add there

    def add_to(self, weights: Array) -> None:
        places, amounts = np.frombuffer(self.places, "<i4"), np.frombuffer(self.amounts, "<i4")
        if self.places and self.layout != _OWN_LAYOUT:
            places = _places_from(self.layout)[places]
            places, amounts = places[places >= 0], amounts[places >= 0]
        weights[places] += amounts


@cache
def _places_from(layout: bytes) -> Array:
    return places_from(msgpack.decode(zstd.decompress(layout), type=dict[str, int]))


def weight_changes(before: Array, after: Array, share: float) -> WeightChanges:
    """`share` is this learner's part of the traffic, and scales its changes, in `after` too.

    Several workers each move a busy weight all the way in one batch, so the sum would overshoot.
    """
    places = np.flatnonzero(after != before)
    if share != 1:
        scaled = places[~is_count(places)]
        after[scaled] = before[scaled] + np.rint(share * (after[scaled] - before[scaled]))
    amounts = (after[places] - before[places]).astype("<i4")
    return WeightChanges(_OWN_LAYOUT, places.astype("<i4").tobytes(), amounts.tobytes())


class Links(Struct):
    """The lists of nearest neighbours that a change of the catalogue alters.

    The first model to apply the delta, which is its author's, searches for them and leaves them
    here. All others copy them, so they neither search again nor round differently.
    """

    rows: bytes | None = None  # an array of similar.LINK


class ModelDelta(Struct, frozen=True):
    """Items are named by id or stable key. Nothing in it names a visitor."""

    format: int = FORMAT
    new_items: list[str] = []
    upserts: Upserts = Upserts()  # from the catalogue
    out_of_stock: list[str] = []  # until their next upsert
    deleted: list[str] = []  # likewise
    blocked: dict[str, bool] = {}
    time: int = 0  # of a change of the catalogue. Without it, that of its latest publication
    may_defer: bool = False  # the search for the neighbours of many upserts to a large catalogue
    has_more: bool = False  # later upserts are waiting, so even a small catalogue may defer
    searched: list[str] = []  # items whose deferred search is done now
    links: Links = field(default_factory=Links)
    transitions: bytes = b""  # an array of neighbours.TRANSITION
    lines: bytes = b""  # an array of sales.LINE
    weights: WeightChanges = WeightChanges()


class _AnyDelta(Struct):
    format: int = 1  # which did not say so


class _Delta1(Struct):
    new_items: list[str]
    filed: Upserts
    gone: list[str]  # out of stock or deleted
    blocked: dict[str, bool]
    transitions: bytes
    changed: bytes
    changes: bytes


def decode_delta(stored: bytes) -> ModelDelta:
    """From any released format."""
    found = msgpack.decode(stored, type=_AnyDelta).format
    check_format("A model delta", found, FORMAT)
    if found == FORMAT:
        return msgpack.decode(stored, type=ModelDelta)
    old = msgpack.decode(stored, type=_Delta1)
    rows = np.zeros(len(old.filed.item_ids), UPSERT)
    copy_by_name(rows, np.frombuffer(old.filed.rows, _UPSERT_1))
    counted = np.frombuffer(old.transitions, _TRANSITION_1)
    transitions = np.zeros(len(counted), TRANSITION)
    copy_by_name(transitions, counted)
    return ModelDelta(
        new_items=old.new_items,
        upserts=Upserts(old.filed.item_ids, old.filed.concepts, rows.tobytes()),
        out_of_stock=old.gone,
        blocked=old.blocked,
        links=Links(b""),
        transitions=transitions.tobytes(),
        weights=WeightChanges(_LAYOUT_1, old.changed, old.changes),
    )
