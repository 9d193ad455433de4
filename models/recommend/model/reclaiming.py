"""Takes deleted items out of the tables, with their counts and the concepts that only they had.

A deletion may be a mistake, as when the wrong file replaces the catalogue. So the latest deleted
items that have views stay, and can come back as they were: as many as the catalogue has, or as it
has shrunk by if that is more. What goes depends only on the tables, so all replicas reclaim the
same items at the same delta.
"""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.retrieval.eligibility import Exclusion
from trodden.models.recommend.tables import BY_ITEM, CLAIMED, NEIGHBOUR_LISTS, Tables

_LEAST_SHARE = 1 / 8  # of the items. Every table is copied, so fewer are not worth it


def reclaimable(tables: Tables, item_count: int) -> Array:
    """The rows of the items to take out now, which may be none."""
    [catalogue], items = tables.catalogue, tables.items[:item_count]
    # With no catalogue, an item's next view would make it eligible again. A block outlasts it too.
    if catalogue["deleted"] < _LEAST_SHARE * item_count or not catalogue["most_listed"]:
        return np.zeros(0, int)
    is_blocked = tables.exclusions[:item_count] & Exclusion.BLOCKED.value != 0
    deleted = np.flatnonzero((items["deletion"] != 0) & ~is_blocked)
    viewed = deleted[items["views"][deleted] > 0]
    latest_first = viewed[np.argsort(-items["deletion"][viewed], kind="stable")]
    spared = max(catalogue["listed"], catalogue["most_listed"] - catalogue["listed"])
    rows = np.setdiff1d(deleted, latest_first[:spared])
    return rows if len(rows) >= _LEAST_SHARE * item_count else rows[:0]


def without_items(arrays: dict[str, Array], rows: Array) -> dict[str, Array]:
    """The parts of the tables that are in use, less these items. It changes the given ones."""
    kept_items = np.setdiff1d(np.arange(len(arrays["items"])), rows)
    item_rows = _new_rows(kept_items, len(arrays["items"]))
    left = arrays | {
        name: _take(arrays[name], kept_items[kept_items < len(arrays[name])])
        for name in (*BY_ITEM, "embeddings")
    }
    items, catalogue = left["items"], left["catalogue"]
    catalogue["last_embedded"] = np.count_nonzero(kept_items <= catalogue["last_embedded"]) - 1

    for field, names in CLAIMED.items():
        kept = np.union1d(0, items[field])
        items[field] = _new_rows(kept, len(arrays[names[0]]))[items[field]]
        left |= {name: _take(arrays[name], kept) for name in names}
        left[f"last_{field}"][0] = len(kept) - 1

    kept_concepts = np.union1d(items["concepts"], items["page_of"])
    concept_rows = _new_rows(kept_concepts, len(arrays["concepts"]))
    for name in "concepts", "page_of":
        items[name] = concept_rows[items[name]]
    left["concepts"] = _take(arrays["concepts"], kept_concepts)

    for name in *NEIGHBOUR_LISTS, "sales", "similar", "pair_successors", "postings", "trending":
        _renumber(left[name], item_rows)
    _renumber(left["concepts"]["top"], item_rows)
    catalogue["deleted"] -= len(rows)
    return left


def _take(table: Array, rows: Array) -> Array:
    """As whole records, since numpy would leave their padding to chance."""
    return table.view(f"V{table.itemsize}")[rows].view(table.dtype)


def _new_rows(kept: Array, count: int) -> Array:
    """For each old row, its place among those kept, or 0."""
    rows = np.zeros(count, np.int32)
    rows[kept] = np.arange(len(kept))
    return rows


def _renumber(lists: Array, item_rows: Array) -> None:
    """Drop the entries of items that are gone, and close the gaps. A list's totals stay."""
    items = item_rows[lists["items"]]
    changed = np.flatnonzero(((items == 0) & (lists["items"] != 0)).any(axis=1))
    lists["items"] = items
    order = np.argsort(items[changed] == 0, axis=1, kind="stable")
    is_kept = np.take_along_axis(items[changed], order, axis=1) != 0
    for name in lists.dtype.names or ():
        if lists[name].ndim > 1:
            moved = np.take_along_axis(lists[name][changed], order, axis=1)
            lists[name][changed] = np.where(is_kept, moved, 0)
