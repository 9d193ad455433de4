"""Orders the items that have no view yet, so that the top lists are of use before any click.

The main categories take turns, the larger ones more often, and so do the categories within each.
In a category the newest item comes first, or else the most typical: the one nearest to its
neighbours. Nothing here depends on the order of the rows, or rounds differently between machines.
"""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.recommend.model.nearest import EXACT_UP_TO
from trodden.models.recommend.retrieval.popularity import UNSEEN, update_top_lists
from trodden.models.recommend.tables import Tables

_MOST = 4.0  # doublings over UNSEEN, which leaves the first item at 1/4096 of a view


def set_priors(tables: Tables, count: int, changed: Array, now: int) -> None:
    """In a large catalogue, only these rows and the top lists that they may enter are ordered."""
    rows = sample = np.arange(1, count)
    if (listed := tables.catalogue["listed"][0]) > EXACT_UP_TO:
        concepts = np.unique(tables.items["concepts"][changed])
        tops = np.append(tables.concepts["top"]["items"][concepts], tables.trending["items"])
        rows, sample = np.union1d(changed, tops), sample[:: 4 * listed // EXACT_UP_TO]
    rows = rows[(tables.items["views"][rows] == 0) & (rows != 0)]
    sample = sample[tables.items["listed"][sample]]
    sizes = 1 + np.bincount(tables.items["concepts"][sample].ravel(), None, len(tables.concepts))

    concepts, families = tables.items["concepts"][rows], tables.items["family"][rows]
    is_main = tables.concepts["elementary"][concepts]
    leaves, mains = concepts[:, 0], concepts[np.arange(len(rows)), is_main.argmax(axis=1)]
    published, expires = tables.dates["published"][rows], tables.dates["expires"][rows]
    hidden = (tables.exclusions[rows] != 0) | (published > now) | (expires != 0) & (expires <= now)
    typical = tables.similar["cosines"][rows].astype(float).sum(axis=1)

    order = np.lexsort((tables.items["key"][rows], -typical, -published, hidden))
    behind = hidden * 2 + ((families != 0) & (_ranks(order, families) > 1))
    order = _sorted(order, behind)
    turns = _ranks(order, leaves) ** 2 / np.sqrt(sizes[leaves])
    order = _sorted(order, behind, -published, turns)
    order = _sorted(order, behind, _ranks(order, mains) ** 2 / np.sqrt(sizes[mains]))

    ordered = rows[order]
    priors = UNSEEN + _MOST / np.sqrt(1 + np.arange(len(ordered)))
    is_listed = tables.items["listed"][ordered]
    tables.items["popularity"][ordered] = np.where(is_listed, priors, UNSEEN)[:, None]
    _offer_twice(tables, ordered[is_listed | (tables.items["deletion"][ordered] != 0)])


def _sorted(order: Array, *keys: Array) -> Array:
    """By the first key, then by the next, and then as before."""
    return np.asarray(order[np.lexsort([key[order] for key in reversed(keys)])])


def _ranks(order: Array, groups: Array) -> Array:
    """Each item's place within its group, from 1."""
    grouped, ranks = _sorted(order, groups), np.empty(len(order), np.int64)
    ranks[grouped] = 1 + np.arange(len(order)) - np.searchsorted(groups[grouped], groups[grouped])
    return ranks


@entry_kernel
def _offer_twice(tables: Tables, rows: Array) -> None:
    """The first time tells the lists of the members whose priors have fallen."""
    for _ in range(2):
        for row in rows:
            update_top_lists(tables, row)
