"""Orders a search's results for one visitor, and changes nothing."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel
from trodden.models.recommend.candidates import gather, place_of
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.model import Model
from trodden.models.recommend.popularity import MEDIUM, UNSEEN, log_views
from trodden.models.recommend.signals import cosines, describe, spread
from trodden.models.recommend.slates import appraise
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import CANDIDATES, unpack
from trodden.models.recommend.workspace import Workspace

# What a result's promise gains beside what the rows say of it, as for the leaders of a slate.
_PER_INTEREST, _PER_DOUBLING_OF_VIEWS = 0.01, 0.0005


def rank(model: Model, state: bytes | None, keys: Array, wanted: int) -> Array:
    """The places in `keys` of the best `wanted`, in order. Equals keep the order they have.

    The most promising are the candidates, and rank as they would in a slate. The others follow
    by their promise.
    """
    visitors = unpack([state])
    visitors["depth"] = np.maximum(visitors["depth"], 1)  # a search goes on from the last view
    promise = np.zeros(len(keys))
    _weigh(model.tables, model.workspace, visitors[0], keys, promise)
    kept = min(max(wanted, CANDIDATES), len(keys))
    contenders = np.flatnonzero(promise >= np.partition(promise, -kept)[-kept])
    order = contenders[np.argsort(-promise[contenders], kind="stable")]

    if visitors["views"][0]:  # the choice model knows only what follows a view
        candidates = order[:CANDIDATES]
        _appraise(model.tables, model.workspace, visitors[0], keys[candidates])
        merits = model.workspace.scratch["merit"][0, : len(candidates)]
        order[:CANDIDATES] = candidates[np.argsort(-merits, kind="stable")]
    return np.asarray(order[:wanted])


def within_reach(model: Model, state: bytes | None) -> Array:
    """The keys of all that the model links to the visitor's history or finds popular."""
    rank(model, state, np.zeros(1, np.int64), 1)
    [scratch] = model.workspace.scratch
    return np.asarray(model.tables.items["key"][scratch["pool"][1 : scratch["pooled"] + 1]])


@entry_kernel
def _weigh(tables: Tables, work: Workspace, visitor: Record, keys: Array, promise: Array) -> None:
    gather(tables, work, visitor, visitor.slate.items[:0], False)
    spread(tables, work, visitor, 1.0)
    for at, key in enumerate(keys):
        slot = slot_of(tables.item_index, key)
        item = tables.items[slot]
        doublings = max(log_views(item, MEDIUM, tables.ticks[0]), UNSEEN) if slot else UNSEEN
        promise[at] = work.scratch[0].promise[work.places[slot]]
        promise[at] += _PER_INTEREST * cosines(work, item)[0] + _PER_DOUBLING_OF_VIEWS * doublings
    spread(tables, work, visitor, 0.0)


@entry_kernel
def _appraise(tables: Tables, work: Workspace, visitor: Record, keys: Array) -> None:
    scratch = work.scratch[0]
    scratch.chosen = len(keys)
    for candidate, key in enumerate(keys):
        scratch.shortlist[candidate] = place_of(work, slot_of(tables.item_index, key))
    describe(tables, work, visitor)
    appraise(tables, work, visitor)
