"""A log as the baselines and the scores see it: its views, numbered in order of time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.protocol import TestSplit
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.ontology.records import Listing, concept_named
from trodden.models.recommend.hashing import keys_of

DEPTH = 20  # of the rankings that are scored


class ViewLog(NamedTuple):
    """A baseline may read it up to its query, the view that it ranks for. Items count from 1."""

    items: Array  # of each view
    previous: Array  # the view before it in its session, or -1
    sessions: Array  # the first view of its session
    times: Array
    keys: Array  # of each item
    categories: Array  # of each item: the number of its first category
    # What a ranking must leave out beside the current item. See `omitting_seen`.
    pairs: Array = np.array([2**62])  # of a session and an item, as one number, in rising order
    first_views: Array = np.array([0])  # of each pair

    def omitting_seen(self) -> "ViewLog":
        """The same log, for rankings that hold no item which the session has seen."""
        pairs, first_views = np.unique(self.sessions * len(self.keys) + self.items, True)
        return self._replace(pairs=np.append(pairs, 2**62), first_views=np.append(first_views, 0))

    def omits_seen(self) -> bool:
        return len(self.pairs) > 1

    def numbers_of(self, keys: Array) -> Array:
        """Of the items with these keys, or 0 for one that is never viewed."""
        numbers = np.minimum(1 + np.searchsorted(self.keys[1:], keys), len(self.keys) - 1)
        return np.asarray(numbers * (self.keys[numbers] == keys))

    def following(self) -> Array:
        """The view after each one in its session, or -1. A baseline must not rank by this."""
        later, following = np.flatnonzero(self.previous >= 0), np.full(len(self.items), -1)
        following[self.previous[later]] = later
        return following


@kernel
def is_omitted(log: ViewLog, view: Any, item: Any) -> Any:
    """Whether the view's ranking must leave the item out. From Python, both may be arrays."""
    pair = log.sessions[view] * len(log.keys) + item
    at = np.searchsorted(log.pairs, pair)
    return (item == log.items[view]) | (log.pairs[at] == pair) & (log.first_views[at] <= view)


def view_log_of(events: Array, split: TestSplit, catalogue: Sequence[Listing]) -> ViewLog:
    keys, items = _numbered(events["item"][split.views])
    previous = split.previous[split.views]
    previous = np.where(previous < 0, -1, np.searchsorted(split.views, previous))
    listed = keys_of(item.item_id for item in catalogue).tolist()
    firsts = dict(zip(listed, (concept_named(it.categories) for it in catalogue), strict=True))
    _, categories = _numbered(keys_of(firsts.get(key, "") for key in keys.tolist()))
    times = events["time"][split.views]
    return ViewLog(items, previous, _first_views(previous), times, keys, categories)


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys after a 0, and each key's place among them."""
    distinct, places = np.unique(keys, return_inverse=True)
    return np.append(0, distinct), places + 1


@entry_kernel
def _first_views(previous: Array) -> Array:
    firsts = np.arange(len(previous))
    for view, earlier in enumerate(previous):
        if earlier >= 0:
            firsts[view] = firsts[earlier]
    return firsts


def grouped(groups: Array, count: int) -> tuple[Array, Array]:
    """The places in `groups` sorted by group, and where each group starts among them."""
    order = np.argsort(groups, kind="stable")
    return order, np.searchsorted(groups[order], np.arange(count + 1))


def ranks_of(answers: Array, rankings: Array) -> Array:
    """Where each answer is in its row of the rankings, from 1; 0 if it is not there."""
    hits = rankings == answers[:, None]
    return np.asarray((hits.argmax(axis=1) + 1) * hits.any(axis=1), np.uint8)
