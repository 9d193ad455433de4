"""Ranks for a view that no worker has applied yet, and changes nothing."""

from collections.abc import Sequence
from itertools import accumulate, chain, groupby
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend.event import Event, encode
from trodden.models.recommend.keys import keys_of
from trodden.models.recommend.model import Model
from trodden.models.recommend.policies import decide
from trodden.models.recommend.sessions import ends_session, forget_session
from trodden.models.recommend.state import advance, remembered
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import CANDIDATES, unpack
from trodden.models.recommend.workspace import Workspace


class Preview(NamedTuple):
    """A row for each view."""

    visitors: Array  # as they would be, with their slates, candidates and signals
    merits: Array  # of the candidates

    @property
    def slates(self) -> Array:
        return self.visitors["slate"]


def preview(
    model: Model,
    states: Sequence[bytes | None],
    views: Sequence[Event],
    recents: Sequence[Sequence[str]],
) -> Preview:
    """Decide on each view, given its visitor's stored state. A view of no item is the home page.

    A state may lag the site, so each view comes with the items viewed before it, oldest first.
    """
    paths = [
        [item_id for item_id, _ in groupby([*recent, view.item_id]) if item_id]
        for recent, view in zip(recents, views, strict=True)
    ]
    keys, bounds = keys_of(chain(*paths)), np.array([0, *accumulate(map(len, paths))])
    encoded = encode(views, range(len(views)), model.rules.rewards)
    found = Preview(unpack(states), np.zeros((len(views), CANDIDATES), np.float32))
    _decide_all(model.tables, model.workspace, found, encoded, keys, bounds)
    return found


@entry_kernel
def _decide_all(
    tables: Tables, work: Workspace, out: Preview, views: Array, keys: Array, bounds: Array
) -> None:
    for row, view in enumerate(views):
        visitor, path = out.visitors[row], keys[bounds[row] : bounds[row + 1]]
        if visitor.depth > 0 and visitor.slate_id == view.id:  # asked again about the same view
            view.answered, view.explored = True, visitor.slate.explored
            for slot, key in enumerate(visitor.slate.items):
                view.served[slot] = key
        if ends_session(visitor, view):
            forget_session(visitor)
        known = _overlap(visitor, path)
        if visitor.depth == 0 and view.item != 0:
            known = min(known, len(path) - 1)  # a session starts with a view, even a repeated one
        for key in path[known:]:
            advance(tables, work.scratch[0].rules, visitor, key, view.time)
        visitor.depth, visitor.views = max(visitor.depth, 1), max(visitor.views, 1)
        decide(tables, work, visitor, view)
        for candidate in range(CANDIDATES):
            out.merits[row, candidate] = work.scratch[0].merit[candidate]


@kernel
def _overlap(visitor: Record, path: Array) -> int:
    """The length of the longest start of the path that the visitor's history ends with."""
    for length in range(min(len(path), visitor.views), 0, -1):
        matches = True
        for position in range(min(length, remembered(visitor))):
            matches &= visitor.history[position] == path[length - 1 - position]
        if matches:
            return length
    return 0
