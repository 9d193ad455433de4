"""The prediction record of a view: what it was about, and who would have foreseen it."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import row_of
from trodden.models.recommend.ranking.baselines import (
    begin_baseline,
    holds,
    item_to_item,
    top_of_category,
)
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.record import SLATE_SIZE

THEMES = 4
COHORTS = 64
MOST_SURPRISE = 10.0  # bits, for a view of an item that was no candidate

PREDICTION = np.dtype(
    [
        ("time", "<i8"),  # the view's ingestion time
        # Keys of the item's strongest concept and of its elementary ones, or else of the item.
        ("themes", "<i8", THEMES),
        ("slate", "<i8", SLATE_SIZE),  # the one that answers it
        ("surprise", "<f4"),  # −log2 p(c|s)
        ("cohort", "u1"),  # visitors are hashed into a few, which are independent of each other
        ("seen", "?"),  # it is a view, and no reload or crawler's repeat
        ("continued", "?"),  # it had a slate before it. The rest say what became of that one
        ("followed", "?"),
        ("shown", "?"),
        ("held_out", "?"),  # the holdout's baseline chose it
        ("by_items", "?"),  # the item-to-item baseline would have held this view
        ("by_category", "?"),  # the most viewed of the category would have
    ]
)


@kernel
def record_view(
    tables: Tables, view: Record, previous: int, baseline: Record, prediction: Record
) -> None:
    """`previous` is the key of the session's last item, or 0. The view is not yet counted."""
    item, origin = row_of(tables.item_index, view.item), row_of(tables.item_index, previous)
    prediction.seen, prediction.time = True, view.ingestion_time
    prediction.held_out = view.held_out
    filled = 0
    for concept in tables.items[item].concepts:
        if concept != 0 and filled < THEMES and (not filled or tables.concepts[concept].elementary):
            prediction.themes[filled] = tables.concepts[concept].key
            filled += 1
    if not filled and item != 0:
        prediction.themes[0] = view.item
    if item != 0 and previous != 0:
        begin_baseline(baseline, SLATE_SIZE, view.live, view.time)
        item_to_item(tables, origin, baseline)
        prediction.by_items = holds(baseline, item)
        top_of_category(tables, origin, baseline)
        prediction.by_category = holds(baseline, item)
