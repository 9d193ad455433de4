"""The two baselines of a running site, read off the model's own counts.

Monitoring compares each slate with both, and the holdout is served the first. Each writes the rows
of its best items into a record of BASELINE. Like a slate, it never has the current item, nor one
that is out of stock, blocked or out of date.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.retrieval.eligibility import is_eligible
from trodden.models.recommend.retrieval.popularity import LONG, log_views
from trodden.models.recommend.tables import NEXT_SIZE, TOP_SIZE, Tables

LONGEST = NEXT_SIZE + TOP_SIZE

BASELINE = np.dtype(
    [
        *[("wanted", "i8"), ("live", "?"), ("time", "i8")],
        *[("count", "i8"), ("scores", "f8", LONGEST), ("items", "i4", LONGEST)],
    ],
    align=True,
)

_PER_DOUBLING = 1e-9  # of an item's views, so that popularity decides only among equal counts
_MOST_BY_POPULARITY = 1e-6


@kernel
def begin_baseline(best: Record, wanted: int, live: bool, time: int) -> None:
    """Say what the baselines are asked for."""
    best.wanted, best.live, best.time = wanted, live, time


@kernel
def item_to_item(tables: Tables, current: int, best: Record) -> None:
    """What has most often been viewed next, and then what is popular."""
    successors, popular = tables.successors[tables.items[current].neighbours], tables.trending[LONG]
    best.count = 0
    for entry in range(NEXT_SIZE):
        _offer_counted(tables, successors.items[entry], successors.counts[entry], best)
    for item in popular.items:
        if item != current and not holds(best, item):
            _offer_counted(tables, item, np.float32(0), best)


@kernel
def _offer_counted(tables: Tables, item: int, count: np.float32, best: Record) -> None:
    has_a_chance = _has_a_place(best, float(count + _MOST_BY_POPULARITY))
    if item != 0 and has_a_chance:  # the others need not be fetched from memory
        doublings = log_views(tables.items[item], LONG, tables.ticks[0])
        _offer(tables, item, float(count + _PER_DOUBLING * doublings), best)


@kernel
def top_of_category(tables: Tables, current: int, best: Record) -> None:
    """The most viewed of the current item's strongest concept, or of the site if it has none."""
    concept = tables.items[current].concepts[0]
    top = tables.concepts[concept].top if concept != 0 else tables.trending[LONG]
    best.count = 0
    for place, item in enumerate(top.items):
        if item != 0 and item != current:
            _offer(tables, item, top.popularity[place], best)


@kernel
def holds(best: Record, item: int) -> bool:
    found = False
    for place in range(best.count):
        found |= best.items[place] == item
    return found


@kernel
def _has_a_place(best: Record, score: float) -> bool:
    return bool(best.count < best.wanted or score > best.scores[best.wanted - 1])


@kernel
def _offer(tables: Tables, item: int, score: float, best: Record) -> None:
    if not (_has_a_place(best, score) and is_eligible(tables, item, best.live, best.time)):
        return
    best.count = min(best.count + 1, best.wanted)
    place = best.count - 1
    while place > 0 and score > best.scores[place - 1]:
        best.items[place], best.scores[place] = best.items[place - 1], best.scores[place - 1]
        place -= 1
    best.items[place], best.scores[place] = item, score
