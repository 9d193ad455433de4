"""The two baselines of a running site, read off the model's own counts.

Monitoring compares each slate with both, and the holdout is served the first. Each writes the rows
of its best `wanted` items into a record of BASELINE, and never the current item's.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.retrieval.popularity import LONG, log_views
from trodden.models.recommend.tables import NEXT_SIZE, TOP_SIZE, Tables

LONGEST = NEXT_SIZE + TOP_SIZE

BASELINE = np.dtype(
    [("count", "i8"), ("scores", "f8", LONGEST), ("items", "i4", LONGEST)], align=True
)

_PER_DOUBLING = 1e-9  # of an item's views, so that popularity decides only among equal counts
_MOST_BY_POPULARITY = 1e-6


@kernel
def item_to_item(tables: Tables, current: int, wanted: int, best: Record) -> None:
    """What has most often been viewed next, and then what is popular."""
    successors, popular = tables.successors[tables.items[current].neighbours], tables.trending[LONG]
    best.count = 0
    for entry in range(NEXT_SIZE):
        _offer_counted(tables, successors.items[entry], successors.counts[entry], wanted, best)
    for item in popular.items:
        if item != current and not holds(best, item):
            _offer_counted(tables, item, np.float32(0), wanted, best)


@kernel
def _offer_counted(tables: Tables, item: int, count: np.float32, wanted: int, best: Record) -> None:
    has_a_chance = best.count < wanted or count + _MOST_BY_POPULARITY > best.scores[wanted - 1]
    if item != 0 and has_a_chance:  # the others need not be fetched from memory
        doublings = log_views(tables.items[item], LONG, tables.ticks[0])
        _offer(best, wanted, item, float(count + _PER_DOUBLING * doublings))


@kernel
def top_of_category(tables: Tables, current: int, wanted: int, best: Record) -> None:
    """The most viewed of the current item's strongest concept, or of the site if it has none."""
    concept = tables.items[current].concepts[0]
    top = tables.concepts[concept].top if concept != 0 else tables.trending[LONG]
    best.count = 0
    for place, item in enumerate(top.items):
        if item != 0 and item != current:
            _offer(best, wanted, item, top.popularity[place])


@kernel
def holds(best: Record, item: int) -> bool:
    found = False
    for place in range(best.count):
        found |= best.items[place] == item
    return found


@kernel
def _offer(best: Record, wanted: int, item: int, score: float) -> None:
    if best.count == wanted and score <= best.scores[wanted - 1]:
        return
    best.count = min(best.count + 1, wanted)
    place = best.count - 1
    while place > 0 and score > best.scores[place - 1]:
        best.items[place], best.scores[place] = best.items[place - 1], best.scores[place - 1]
        place -= 1
    best.items[place], best.scores[place] = item, score
