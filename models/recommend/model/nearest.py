"""Searches for items' nearest neighbours by content, whenever the catalogue changes.

In a small catalogue an item is compared with all others. In a large one it is compared with the
rows around it in its category and, if few items have changed, with the latest that share a term
with it, and then with its neighbours' neighbours.
"""

from collections.abc import Iterator

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.model.similar import drop_outdated, links_of, offer_all
from trodden.models.recommend.model.vectors import VectorSpace
from trodden.models.recommend.tables import POSTING_LISTS, SIMILAR_SIZE, Tables

EXACT_UP_TO = 20_000  # items

_AT_ONCE = 256  # items whose cosines with all their candidates are held
_PAIRS_OF_CHANGE, _PAIRS_OF_LOAD = 1 << 20, 1 << 26  # that may be compared in a large catalogue
_LEAST_BLOCK, _LARGEST_BLOCK = 128, 2048  # rows that are compared with each other
_FEW = 64  # items
_ROUNDS = 2  # of comparing an item with its neighbours' neighbours


def is_small(tables: Tables) -> bool:
    return bool(tables.catalogue["listed"][0] <= EXACT_UP_TO)


def is_costly(tables: Tables, changed: Array, *, has_more: bool) -> bool:
    """Whether the search for these rows is worth deferring, so that a load is not held up."""
    return len(changed) > _FEW and (has_more or not is_small(tables))


def relink(tables: Tables, count: int, changed: Array, now: int, *, outdated: bool) -> Array:
    """Mend the lists after these rows have changed or been deleted. Return those that differ.

    `count` is the number of rows in use. `outdated` asks to make all lists anew, if that is cheap.
    """
    if not len(changed):  # as when only prices or stock have
        return links_of(tables, changed)
    is_exact = is_small(tables)
    if is_exact and outdated:
        changed = np.union1d(changed, _listed(tables, np.arange(count)))
    is_changed, touched = np.zeros((2, count), bool)
    is_changed[changed] = True
    drop_outdated(tables, is_changed, now, touched)
    shortened = np.flatnonzero(touched)
    if not is_exact:  # or a large change would search for twelve times as many items
        shortened = shortened[tables.similar["items"][shortened, SIMILAR_SIZE // 2] == 0]
    tables.similar[changed], touched[changed] = 0, True

    if len(queries := _listed(tables, np.union1d(changed, shortened))):
        space = VectorSpace(tables)
        groups = [np.arange(count)] if is_exact else _candidates(tables, count, queries)
        is_query = np.zeros(count, bool)
        is_query[queries] = True
        for group in groups:
            rows = _listed(tables, group)
            # With the queries last, each need only be compared with the rows before it.
            rows = rows[np.argsort(is_query[rows], kind="stable")]
            boosts = space.select(rows)
            for start in range(len(rows) - is_query[rows].sum(), len(rows), _AT_ONCE):
                cosines = space.cosines(start, min(start + _AT_ONCE, len(rows)))
                offer_all(tables, rows, cosines, boosts, now, touched)
    return links_of(tables, np.flatnonzero(touched))


def _listed(tables: Tables, rows: Array) -> Array:
    return np.asarray(rows[tables.vectors["digest"][rows] != 0])


def _candidates(tables: Tables, count: int, queries: Array) -> Iterator[Array]:
    """Yield groups of rows to compare. Each may depend on what those before it have found."""
    concepts = tables.items["concepts"][:count, 0]
    is_wanted = np.zeros(len(tables.concepts), bool)
    is_wanted[concepts[queries]] = True
    members = np.flatnonzero(is_wanted[concepts])
    members = members[np.argsort(concepts[members], kind="stable")]
    affordable = max(_PAIRS_OF_CHANGE // len(queries), _PAIRS_OF_LOAD // count)
    size = min(max(affordable, _LEAST_BLOCK), _LARGEST_BLOCK)
    blocks = np.arange(len(members)) * -(-len(members) // size) // len(members)  # of even sizes
    for block in np.unique(blocks[np.isin(members, queries)]):
        yield members[slice(*np.searchsorted(blocks, [block, block + 1]))]

    if len(queries) <= _FEW:
        keys = tables.terms["keys"][queries]
        yield np.union1d(queries, tables.postings["items"][keys[keys != 0] % POSTING_LISTS])
        for _ in range(_ROUNDS):
            neighbours = tables.similar["items"]
            yield np.union1d(queries, neighbours[neighbours[queries]])
