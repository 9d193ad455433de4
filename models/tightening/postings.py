"""Lists the items that hold each value of each feature, in memory that follows the cells."""

from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from trodden.models.arrays import Array
from trodden.models.ontology.records import CATEGORIES
from trodden.models.tightening.facets import Column, SparseColumn, facet_of

MAX_FEATURES = 20_000  # each slows every rebuild and every search, however few items have it


class ItemAmounts(NamedTuple):
    numbers: Array
    rows: Array | None  # whose they are, unless there is one for every item

    def between(self, low: float, high: float) -> Array:
        found = np.flatnonzero((self.numbers >= low) & (self.numbers <= high))
        return found if self.rows is None else self.rows[found]


class IndexedFeature(NamedTuple):
    name: str
    values: list[str]
    amounts: ItemAmounts | None
    is_sparse: bool


def postings_of(
    items: int, columns: Mapping[str, Column]
) -> tuple[list[IndexedFeature], csc_array]:
    """The features, and a matrix of item × value.

    A marker follows each feature's values. The items that lack the feature hold it, or, if the
    column is sparse, those that have the feature.
    """
    features, postings, counts = list[IndexedFeature](), [np.zeros(0, np.int32)], [np.zeros(1, int)]
    for name, column in _fullest(items, columns).items():
        facet = facet_of(name, column.cells if isinstance(column, SparseColumn) else column)
        if facet is None:
            continue
        by_value, rows = facet.postings.tocsc(), None
        held, bounds = by_value.indices, by_value.indptr
        if isinstance(column, SparseColumn):
            rows = np.array(column.rows, np.int32)
            having = np.delete(rows, held[bounds[-2] :])
            held = np.concatenate([rows[held[: bounds[-2]]], having])
            bounds = np.append(bounds[:-1], len(held))
        amounts = None if facet.numbers is None else ItemAmounts(facet.numbers, rows)
        features.append(IndexedFeature(name, facet.values, amounts, is_sparse=rows is not None))
        postings.append(held)
        counts.append(np.diff(bounds))
    held, bounds = np.concatenate(postings), np.concatenate(counts).cumsum(dtype=np.int32)
    return features, csc_array((np.ones(len(held), bool), held, bounds), (items, len(bounds) - 1))


def _fullest(items: int, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The categories and the columns that most items have, in their own order."""

    def fullness(name: str) -> tuple[bool, int]:
        column = columns[name]
        return name == CATEGORIES, len(column.rows) if isinstance(column, SparseColumn) else items

    kept = set(nlargest(MAX_FEATURES, columns, key=fullness))
    return {name: column for name, column in columns.items() if name in kept}
