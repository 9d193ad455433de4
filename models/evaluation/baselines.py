"""The two recommenders that Preda et al. compare with. Both keep learning, view by view.

Each takes the item key of every event in a log and returns a slate of keys for every event.
"""

from collections.abc import Mapping

import numpy as np

from models.arrays import Array, Record
from models.evaluation.protocol import Exam
from models.kernel import entry_kernel, kernel
from models.ontology.categories import paths_of
from models.recommend.keys import keys_of
from models.recommend.visitor import SLATE_SIZE

_REACH = 5  # how far apart two views may be; pairing a whole session makes a weaker baseline

# Counts only grow, so an exact top list needs one spare place, for the current item.
_TOP = np.dtype([("items", "i8", SLATE_SIZE + 1), ("counts", "i8", SLATE_SIZE + 1)])


def top_from_category(keys: Array, exam: Exam, categories: Mapping[str, str]) -> Array:
    """The most viewed items of the current item's first category."""
    known, items = _numbered(keys)
    firsts = ["".join(paths_of(filing.casefold())[0][-1:]) for filing in categories.values()]
    first_of = dict(zip(keys_of(categories).tolist(), firsts, strict=True))
    _, groups = _numbered(keys_of([first_of.get(key, "") for key in known.tolist()]))
    slates = np.zeros((len(keys), SLATE_SIZE), np.int64)
    _rank_in_groups(items, exam.views, groups, slates)
    return known[slates]


def item_to_item(keys: Array, exam: Exam) -> Array:
    """The items that have most often been viewed near the current item in a session."""
    known, items = _numbered(keys)
    slates = np.zeros((len(keys), SLATE_SIZE), np.int64)
    _rank_by_sessions(items, exam.views, exam.previous, slates)
    return known[slates]


def _numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys after a 0, and each key's place among them."""
    distinct, places = np.unique(keys, return_inverse=True)
    return np.append(0, distinct), places + 1


@entry_kernel
def _rank_in_groups(items: Array, views: Array, groups: Array, slates: Array) -> None:
    counts, tops = np.zeros(len(groups), np.int64), np.zeros(len(groups) + 1, _TOP)
    for view in views:
        item = items[view]
        counts[item] += 1
        _raise(tops[0], item, counts[item])
        _raise(tops[groups[item]], item, counts[item])
        _fill(slates[view], item, tops[groups[item]], tops[0])


@entry_kernel
def _rank_by_sessions(items: Array, views: Array, previous: Array, slates: Array) -> None:
    size = items.max() + 1
    counts, tops = np.zeros(size, np.int64), np.zeros(size, _TOP)
    shared = {0: 0}  # by pair of items
    met = np.full(size, -1)  # the latest view that the item was found near
    for view in views:
        item, earlier = items[view], previous[view]
        others: list[int] = []
        for _ in range(_REACH):
            if earlier < 0:
                break
            if met[items[earlier]] != view:
                met[items[earlier]] = view
                others.append(items[earlier])
            earlier = previous[earlier]
        if met[item] != view:
            counts[item] += 1
            _raise(tops[0], item, counts[item])
            for other in others:
                pair = min(item, other) * size + max(item, other)
                shared[pair] = times = shared.get(pair, 0) + 1
                _raise(tops[item], other, times)
                _raise(tops[other], item, times)
        _fill(slates[view], item, tops[item], tops[0])


@kernel
def _raise(top: Record, item: int, count: int) -> None:
    """Keep a top list sorted now that the item's count has grown."""
    place = 0
    while place < SLATE_SIZE and top.items[place] != item:
        place += 1
    while place >= 0 and count >= top.counts[place]:
        if place < SLATE_SIZE and top.items[place] != item:
            top.items[place + 1], top.counts[place + 1] = top.items[place], top.counts[place]
        top.items[place], top.counts[place] = item, count
        place -= 1


@kernel
def _fill(slate: Array, current: int, best: Record, popular: Record) -> None:
    filled = 0
    for top in best, popular:
        for item in top.items:
            if filled < SLATE_SIZE and item != current and item not in slate:
                slate[filled] = item
                filled += 1
