"""Keeps the best items by score, and writes them out as a ranking."""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.evaluation.view_log import DEPTH, ViewLog, is_omitted
from trodden.models.kernel import kernel

_OWN_ITEMS = 10

# One place is spare, for the current item.
TOP = np.dtype([("items", "i4", DEPTH + 1), ("scores", "f8", DEPTH + 1)], align=True)


@kernel
def offer(top: Record, item: int, score: float) -> None:
    """Put an item into a sorted list, or move it up. Of an item's scores, the greatest holds."""
    if score < top.scores[DEPTH] or score <= 0:
        return
    place = 0
    while place < DEPTH and top.items[place] != item:
        place += 1
    if score < top.scores[place]:
        return
    while place > 0 and score >= top.scores[place - 1]:
        top.items[place], top.scores[place] = top.items[place - 1], top.scores[place - 1]
        place -= 1
    top.items[place], top.scores[place] = item, score


@kernel
def choose(
    top: Record, log: ViewLog, view: int, own: float, items: Array, scores: Array, total: float
) -> None:
    """Fill the list from these items, by their share of the total, and set their scores to 0.

    The session's own item d views back has own / d added to its share.
    """
    top.items[:], top.scores[:] = 0, 0
    earlier = log.previous[view]
    for back in range(1, _OWN_ITEMS + 1):
        if earlier >= 0:
            item, earlier = log.items[earlier], log.previous[earlier]
            offer(top, item, scores[item] / total + own / back)
    for item in items:
        if scores[item] / total >= top.scores[DEPTH] and not is_omitted(log, view, item):
            offer(top, item, scores[item] / total)
        scores[item] = 0


@kernel
def write(ranking: Array, log: ViewLog, view: int, best: Record, popular: Record) -> None:
    """The popular items fill what room the best leave."""
    filled = 0
    for top in best, popular:
        for item in top.items:
            if filled < DEPTH and item not in ranking and not is_omitted(log, view, item):
                ranking[filled] = item
                filled += 1
