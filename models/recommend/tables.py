"""The arrays that make up a model, as the kernels see them.

Tables and their fields are stored by name. One that an older snapshot lacks starts at zero.
"""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.ontology.records import EMBEDDING_SIZE, ITEM_CONCEPTS, ITEM_TERMS
from trodden.models.recommend.hashing import new_index
from trodden.models.recommend.weights import WEIGHTS
from trodden.models.references import by_reference

HALF_LIVES = (100.0, 2000.0, 50000.0)  # of popularity, in views of the whole site
TOP_SIZE, POSTINGS_SIZE = 8, 8  # items in one list
NEXT_SIZE, NEAR_SIZE, PAIR_SIZE, SIMILAR_SIZE = 48, 24, 6, 12  # likewise
PAIR_ROWS = 1 << 18  # pairs share them by hash
POSTING_LISTS = 1 << 16  # and terms these
FREQUENCY_ROWS = 1 << 18  # and words these
BOUGHT_WITH_SIZE = 48  # items in one list
HOURS, DAYS = 24, 30  # for which an item's activity is kept
VECTOR_SIZE = 48  # words kept of an item

CATALOGUE = np.dtype(
    [
        ("listed", "i8"),  # items that it has now
        ("most_listed", "i8"),  # and at its largest; 0 if the site has never had one
        ("deleted", "i8"),  # items that it has deleted and that still have a row
        ("deletions", "i8"),  # how often it has deleted any
        ("has_dates", "i8"),  # 1 once any item has had a date
        ("last_embedded", "i8"),  # the last row that has had an embedding
        ("texts", "i8"),  # how many the words' frequencies were counted in
        ("changes", "i8"),  # to items' content, since all lists of nearest neighbours were made
    ]
)
ITEM = np.dtype(
    [
        ("key", "i8"),
        ("arrived", "i8"),  # the tick at which it was listed or first viewed
        ("first_viewed", "i8"),
        ("last_viewed", "i8"),
        ("popularity", "f8", len(HALF_LIVES)),
        ("views", "f4"),
        ("revisits", "f4"),  # views by a session that had seen the item before
        ("retreats", "f4"),  # views after which the session went back to an earlier item
        ("norm", "f4"),  # |u(c)|
        ("concepts", "i4", ITEM_CONCEPTS),  # rows, the strongest first
        ("influence", "f4", ITEM_CONCEPTS),
        ("page_of", "i4"),  # the row of the concept that it stands for
        ("neighbours", "i4"),  # the row of its neighbour lists; 0, which stays empty, if none
        ("sales", "i4"),  # likewise
        ("activity", "i4"),  # likewise
        ("listed", "?"),  # the catalogue has it
        ("deletion", "i4"),  # the number of the deletion that took it from the catalogue, or 0
        ("family", "i4"),  # a key that near-copies share, such as a shirt's colours, or 0
    ],
    align=True,
)
DATES = np.dtype([("published", "i8"), ("expires", "i8")])  # epoch milliseconds, or 0
# An item's nearest neighbours by content: their rows, the nearest first, padded with 0.
SIMILAR = np.dtype([("items", "i4", SIMILAR_SIZE), ("cosines", "f4", SIMILAR_SIZE)])
VECTOR = np.dtype(
    [
        ("digest", "i8"),  # of all that decides the item's neighbours; 0 if it is not listed
        ("dimensions", "i4"),  # of its embedding as it was given, or 0
        ("has_words", "i4"),  # 1 if it had any when its content last changed
    ]
)
WORDS = np.dtype([("words", "i4", VECTOR_SIZE)])  # those with the highest TF-IDF, padded with 0
EMBEDDING = np.dtype([("values", "i1", EMBEDDING_SIZE)])
# In how many items' texts a word is, and in how many of those it is not in the title.
FREQUENCY = np.dtype([("texts", "i4"), ("mentions", "i4")])
TOP = np.dtype([("popularity", "f8", TOP_SIZE), ("items", "i4", TOP_SIZE)], align=True)  # unsorted
CONCEPT = np.dtype(
    [
        ("key", "i8"),
        ("updated", "i8"),
        ("recent", "f4"),  # decayed views of its items, at the medium half-life
        ("lasting", "f4"),  # and at the long one
        ("trend", "f4"),  # log2 of its recent share of views over its lasting share
        ("purchases", "f4"),  # of the items whose strongest concept it is
        ("repurchases", "f4"),
        ("accompanied", "f4"),  # purchases whose order had another item of the concept
        ("elementary", "?"),  # it has no parent
        ("top", TOP),
    ],
    align=True,
)
SALES = np.dtype(
    [
        ("updated", "i8"),  # the site's orders at its latest purchase
        ("purchases", "f4"),  # orders that had it
        ("repurchases", "f4"),  # those whose buyer had bought it before
        ("brief", "f4"),  # decayed purchases
        ("lasting", "f4"),
        ("total", "f4"),  # its baskets, weighted as they are in the counts
        ("items", "i4", BOUGHT_WITH_SIZE),  # those most often bought with it, from the front
        ("counts", "f4", BOUGHT_WITH_SIZE),
    ]
)
# Views and orders in each hour and each day up to the item's latest hour, as rings.
ACTIVITY = np.dtype([("key", "i8"), ("hour", "i8"), ("hours", "f4", HOURS), ("days", "f4", DAYS)])
# Of the whole site. The hour is that of its latest view or order.
TOTALS = np.dtype([("hour", "i8"), ("orders", "i8"), ("purchases", "f4"), ("repurchases", "f4")])
TERMS = np.dtype([("keys", "i4", ITEM_TERMS), ("weights", "f4", ITEM_TERMS)])  # padded with 0
POSTINGS = np.dtype(  # the latest first
    [
        ("keys", "i4", POSTINGS_SIZE),
        ("arrived", "f4", POSTINGS_SIZE),
        ("items", "i4", POSTINGS_SIZE),
        ("weights", "f4", POSTINGS_SIZE),
    ]
)


def neighbour_list(size: int) -> np.dtype[np.void]:
    """The items most often counted in it, from the front, with all-time and recent counts."""
    totals = [("updated", "i8"), ("total", "f4"), ("recent_total", "f4")]
    return np.dtype(
        [*totals, ("items", "i4", size), ("counts", "f4", size), ("recent", "f4", size)]
    )


@by_reference
class Tables(NamedTuple):
    """Row 0 of the items and of the concepts stays empty, and answers for unknown ones."""

    ticks: Array  # one element: how many views and lines of baskets have been counted
    catalogue: Array  # one element
    last_neighbours: Array  # one element. An item with no traffic takes no neighbour lists
    last_sales: Array  # likewise
    last_activity: Array  # likewise
    totals: Array  # one element
    item_index: Array
    items: Array
    exclusions: Array  # apart from the items, since that of every pooled one is looked up
    dates: Array  # likewise
    similar: Array
    vectors: Array
    words: Array
    deferred: Array  # whether the search for the item's neighbours is still to come
    embeddings: Array  # by item, but in use only up to the last that has had one
    frequencies: Array
    successors: Array  # what came directly after the item
    later: Array  # what came within a few views after it
    earlier: Array  # what came within a few views before it
    pair_keys: Array
    pair_successors: Array  # what came directly after two items in a row
    sales: Array
    activity: Array
    terms: Array
    postings: Array
    concept_index: Array
    concepts: Array
    trending: Array  # the site's top items at each half-life
    weights: Array  # of the choice model and the value function


BY_ITEM = "items", "exclusions", "dates", "similar", "vectors", "words", "deferred", "terms"
FOR_SEARCH = "words", "embeddings"  # only the search for nearest neighbours reads them
NEIGHBOUR_LISTS = "successors", "later", "earlier"
# The tables in which an item claims a row once it needs one, by its field that holds the row.
CLAIMED = {"neighbours": NEIGHBOUR_LISTS, "sales": ("sales",), "activity": ("activity",)}


def new_tables() -> Tables:
    return Tables(
        ticks=np.zeros(1, np.int64),
        catalogue=np.zeros(1, CATALOGUE),
        last_neighbours=np.zeros(1, np.int64),
        last_sales=np.zeros(1, np.int64),
        last_activity=np.zeros(1, np.int64),
        totals=np.zeros(1, TOTALS),
        item_index=new_index(1),
        items=np.zeros(1, ITEM),
        exclusions=np.zeros(1, np.uint8),
        dates=np.zeros(1, DATES),
        similar=np.zeros(1, SIMILAR),
        vectors=np.zeros(1, VECTOR),
        words=np.zeros(1, WORDS),
        deferred=np.zeros(1, bool),
        embeddings=np.zeros(1, EMBEDDING),
        frequencies=np.zeros(FREQUENCY_ROWS, FREQUENCY),
        successors=np.zeros(1, neighbour_list(NEXT_SIZE)),
        later=np.zeros(1, neighbour_list(NEAR_SIZE)),
        earlier=np.zeros(1, neighbour_list(NEAR_SIZE)),
        pair_keys=np.zeros(PAIR_ROWS, np.int64),
        pair_successors=np.zeros(PAIR_ROWS, neighbour_list(PAIR_SIZE)),
        sales=np.zeros(1, SALES),
        activity=np.zeros(1, ACTIVITY),
        terms=np.zeros(1, TERMS),
        postings=np.zeros(POSTING_LISTS, POSTINGS),
        concept_index=new_index(1),
        concepts=np.zeros(1, CONCEPT),
        trending=np.zeros(len(HALF_LIVES), TOP),
        weights=np.zeros(WEIGHTS, np.int32),
    )
