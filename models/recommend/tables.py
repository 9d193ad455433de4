"""The arrays that make up a model, as the kernels see them."""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.ontology.records import ITEM_CONCEPTS
from trodden.models.recommend.popularity import HALF_LIVES, LEADERS
from trodden.models.recommend.rows import row_type

PAIR_ROWS = 1 << 18

ITEM = np.dtype(
    [
        ("key", "i8"),
        ("arrived", "i8"),  # the tick at which it was listed or first viewed
        ("last_viewed", "i8"),
        ("heat", "f8", len(HALF_LIVES)),
        ("views", "f4"),
        ("revisits", "f4"),  # views by a session that had seen the item before
        ("retreats", "f4"),  # views after which the session went back to an earlier item
        ("norm", "f4"),  # |u(c)|
        ("concepts", "i4", ITEM_CONCEPTS),  # slots, the strongest first
        ("influence", "f4", ITEM_CONCEPTS),
        ("page_of", "i4"),  # the slot of the concept that it stands for
        ("row", "i4"),  # its place in the arrays of rows; 0, which stays empty, until it needs one
        ("listed", "?"),  # the catalogue has it
    ],
    align=True,
)
CONCEPT = np.dtype(
    [
        ("key", "i8"),
        ("updated", "i8"),
        ("recent", "f4"),  # faded views of its items, at the medium half-life
        ("lasting", "f4"),  # and at the long one
        ("trend", "f4"),  # log2 of its recent share of views over its lasting share
        ("elementary", "?"),  # it has no parent
        ("leaders", LEADERS),
    ],
    align=True,
)
NEXT_ROW, PAIR_ROW, NEAR_ROW = row_type(48), row_type(6), row_type(24)


class Tables(NamedTuple):
    """Per-item arrays are indexed by slot; slot 0 stays empty and answers for unknown items."""

    ticks: Array  # one element: how many views have been counted
    listed: Array  # one element: how many items the catalogue has had
    last_row: Array  # one element. Most of a large catalogue has no traffic, and takes no rows
    item_index: Array
    items: Array
    bars: Array  # standing.Bar; apart from the items, since every pooled one is looked up
    next_rows: Array  # what came directly after the item
    later_rows: Array  # what came within a few views after it
    earlier_rows: Array  # what came within a few views before it
    pair_keys: Array
    pair_rows: Array  # what came directly after two items in a row
    terms: Array
    postings: Array
    concept_index: Array
    concepts: Array
    trending: Array  # the site's leaders at each half-life
    weights: Array  # of the choice model and the value function
