"""An inverted index from each term to its latest items: how an item with no view is found."""

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.ontology.records import ITEM_TERMS
from trodden.models.recommend.tables import POSTING_LISTS


@kernel
def postings_of(postings: Array, key: int) -> Record:
    return postings[key & POSTING_LISTS - 1]


@kernel
def prefetch_postings(postings: Array, key: int) -> None:
    prefetch(postings, key & POSTING_LISTS - 1)


@kernel
def reindex(postings: Array, item: int, arrived: int, old: Record, new: Record) -> None:
    """Give the item new terms. Those that it had before keep their place in their lists."""
    had_any = old.keys[0] != 0
    for key in old.keys[: had_any * ITEM_TERMS]:
        _reweigh(postings_of(postings, key), key, item, 0)
    for entry, key in enumerate(new.keys):
        listed = postings_of(postings, key)
        if key != 0 and not (had_any and key in old.keys):
            _push(listed.keys, key)
            _push(listed.arrived, arrived)
            _push(listed.items, item)
            _push(listed.weights, 0)
        _reweigh(listed, key, item, new.weights[entry])
    for entry in range(ITEM_TERMS):
        old.keys[entry], old.weights[entry] = new.keys[entry], new.weights[entry]


@kernel
def _push(column: Array, first: float) -> None:
    for place in range(len(column) - 1, 0, -1):
        column[place] = column[place - 1]
    column[0] = first


@kernel
def _reweigh(listed: Record, key: int, item: int, weight: float) -> None:
    for place in range(len(listed.keys)):
        if listed.keys[place] == key and listed.items[place] == item:
            listed.weights[place], weight = weight, 0  # only its latest place counts
