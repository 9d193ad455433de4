"""Ranks for a view that no worker has applied yet, and says why each item is where it is."""

from collections.abc import Sequence
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend.attribution import credit_click, pass_over
from trodden.models.recommend.event import Event, encode
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.policy import respond
from trodden.models.recommend.ranking.baselines import LONGEST, begin_baseline, item_to_item
from trodden.models.recommend.result import RANKED
from trodden.models.recommend.retrieval.eligibility import keys_not_wanted_again
from trodden.models.recommend.retrieval.pool import POOL_SIZE
from trodden.models.recommend.retrieval.sources import viewed_row
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.history import advance, history_length, is_reload
from trodden.models.recommend.visitor.memory import recall, remembered_keys
from trodden.models.recommend.visitor.record import SLATE_SIZE
from trodden.models.recommend.visitor.sessions import ends_session, forget_session
from trodden.models.recommend.visitor.storage import unpack
from trodden.models.recommend.workspace import Workspace

_KEPT_POOL = np.dtype([("count", "i8"), ("items", "u4", POOL_SIZE), ("scores", "f4", POOL_SIZE)])


class Preview(NamedTuple):
    """A row for each view."""

    visitors: Array  # as they would be, with their slates, candidates and signals
    ranked: Array  # of RANKED
    pools: Array  # of _KEPT_POOL

    @property
    def slates(self) -> Array:
        return self.visitors["slate"]

    def pool(self, model: Model, row: int) -> tuple[Array, Array]:
        """The keys of all that was retrieved, and their retrieval scores. 0 is not eligible."""
        count, items, scores = self.pools[row].item()
        return model.tables.items["key"][items[:count]], scores[:count]

    def candidates(self, row: int) -> Array:
        """Their keys, the best first."""
        order = np.argsort(-self.ranked["scores"][row], kind="stable")
        return np.asarray(self.ranked["candidates"][row][order])


def preview(
    model: Model,
    states: Sequence[bytes | None],
    views: Sequence[Event],
    recents: Sequence[Sequence[str]],
) -> Preview:
    """Decide on each view by its strategy, given its visitor's stored state. It may be of no item.

    A state may lag the site, so each view comes with the items viewed before it, oldest first.
    """
    paths = [
        [item_id for item_id, _ in groupby([*recent, view.item_id]) if item_id]
        for recent, view in zip(recents, views, strict=True)
    ]
    keys, bounds = keys_of(chain(*paths)), np.array([0, *accumulate(map(len, paths))])
    encoded, carts = encode(views, range(len(views)), model.config.rewards)
    found = Preview(unpack(states), np.zeros(len(views), RANKED), np.empty(len(views), _KEPT_POOL))
    _respond_to_all(model.tables, model.workspace, encoded, carts, keys, bounds, found)
    return found


def remembered(model: Model, visitor: Record, *, bought: bool) -> list[str]:
    """The items that the visitor has bought or else viewed, the latest first.

    Only a hash of an item's id is stored, so one that the model does not know shows as that.
    """
    keys = remembered_keys(model.tables, visitor, bought).tolist()
    return [model.item_ids.get(key, str(key)) for key in keys]


def not_wanted_again(model: Model, visitor: Record, now: int) -> list[str]:
    """The visitor's purchases that no slate should offer."""
    return model.ids_of(keys_not_wanted_again(model.tables, visitor, now))


def baseline_items(model: Model, visitor: Record, now: int) -> list[str]:
    """What the item-to-item baseline recommends at the visitor's current item, the best first."""
    return model.ids_of(_baseline_keys(model.tables, model.workspace, visitor, now))


@entry_kernel
def _baseline_keys(tables: Tables, work: Workspace, visitor: Record, now: int) -> Array:
    best = work.buffers[0].baseline
    begin_baseline(best, LONGEST, True, now)
    item_to_item(tables, viewed_row(tables, visitor, 0), best)
    keys = np.zeros(best.count, np.int64)
    for place in range(best.count):
        keys[place] = tables.items[best.items[place]].key
    return keys


@entry_kernel
def _respond_to_all(
    tables: Tables,
    work: Workspace,
    views: Array,
    carts: Array,
    keys: Array,
    bounds: Array,
    out: Preview,
) -> None:
    for row, view in enumerate(views):
        visitor, path = out.visitors[row], keys[bounds[row] : bounds[row + 1]]
        named = carts
        if visitor.depth > 0 and visitor.slate_id == view.id and view.strategy == visitor.strategy:
            # It asks again about the same view.
            view.answered, view.explored = True, visitor.slate.explored
            named = visitor.slate.items[:SLATE_SIZE]
            view.served_start, view.served_count, view.items_count = 0, SLATE_SIZE, 0
        if ends_session(visitor, view):
            forget_session(visitor)
        if not visitor.active:
            recall(tables, visitor)
        if view.item != 0 and not is_reload(visitor, view.item):
            credit_click(tables.weights, visitor, view, False, False, work.buffers[0].result)
            pass_over(tables.weights, visitor, False)
        for key in path[_overlap(visitor, path) : len(path) - (view.item != 0)]:
            advance(tables, work.buffers[0].config, visitor, key, view.time)
        respond(tables, work, view, named, visitor, out.ranked[row])
        pool, kept = work.buffers[0].pool, out.pools[row]
        kept.count = pool.last
        for at in range(pool.last):
            kept.items[at], kept.scores[at] = pool.items[1 + at], pool.scores[1 + at]


@kernel
def _overlap(visitor: Record, path: Array) -> int:
    """The length of the longest start of the path that the visitor's history ends with."""
    for length in range(min(len(path), visitor.views), 0, -1):
        matches = True
        for position in range(min(length, history_length(visitor))):
            matches &= visitor.history[position] == path[length - 1 - position]
        if matches:
            return length
    return 0
