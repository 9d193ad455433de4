"""The influence β* of each element of an ontology on each other (Preda et al., section 3).

Elements are numbered. Each matrix has a row for an element, and in it an entry for each of its
parents or ancestors. No edges may form a cycle.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import add, matmul

import numpy as np
from scipy.sparse import csr_array

from trodden.models.ontology.records import Combine

THETA = 0.9


def influences(beta: csr_array, combine: Combine = "mean", theta: float = THETA) -> csr_array:
    """Return β* of equation 2, but for the 1 that every element has on itself.

    >>> music, jazz, album = range(3)
    >>> beta = csr_array(([0.5, 1.0], ([jazz, album], [music, jazz])), shape=(3, 3))
    >>> influences(beta).toarray()[album].tolist()
    [0.45, 1.0, 0.0]
    """
    if combine == "max":
        return reduce(csr_array.maximum, _by_length(beta, theta, _best_product))
    sums = reduce(add, _by_length(beta, theta, matmul))
    return sums.multiply(path_counts(beta).power(-1.0))


def path_counts(edges: csr_array) -> csr_array:
    return reduce(add, _by_length(edges.astype(bool).astype(float), 1, matmul))


def _by_length(
    beta: csr_array, theta: float, product: Callable[[csr_array, csr_array], csr_array]
) -> Iterator[csr_array]:
    """The terms of equation 4. They end with the longest path, far short of one an element."""
    paths = beta
    yield paths
    while (paths := theta * product(paths, beta)).nnz:
        yield paths


def _best_product(left: csr_array, right: csr_array) -> csr_array:
    """A matrix product that takes the largest term in place of the sum."""
    first = left.tocoo()
    then = right[first.col].tocoo()
    terms = first.data[then.row] * then.data
    order = np.argsort(-terms)
    rows, columns = first.row[then.row][order], then.col[order]
    _, best = np.unique(rows.astype(np.int64) * right.shape[1] + columns, return_index=True)
    return csr_array((terms[order][best], (rows[best], columns[best])), left.shape)
