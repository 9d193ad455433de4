"""Sparse matrices as kernels read them, and the largest entries of each row."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel


class SparseRows(NamedTuple):
    bounds: Array
    columns: Array
    values: Array


def sparse_rows(matrix: csr_array) -> SparseRows:
    bounds, columns = (it.astype(np.int32, copy=False) for it in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.int32 if matrix.dtype.kind == "i" else np.float32, copy=False)
    return SparseRows(bounds.view(np.uint32), columns.view(np.uint32), values)


@kernel
def span(matrix: SparseRows, row: int) -> range:
    return range(matrix.bounds[row], matrix.bounds[row + 1])


def rows_of_entries(matrix: csr_array) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def strongest(matrix: csr_array, most: int) -> csr_array:
    """Up to so many entries of each row, the largest first and equals in the order they have.

    >>> strongest(csr_array([[0.1, 0.7, 0.3], [0, 0, 0.2]]), 2).indices.tolist()
    [1, 2, 2]
    """
    bounds = np.append(0, np.minimum(np.diff(matrix.indptr), most).cumsum())
    kept = _largest(matrix.data.astype(np.float32), matrix.indptr.astype(np.int64), bounds)
    return csr_array((matrix.data[kept], matrix.indices[kept], bounds), matrix.shape)


@entry_kernel
def _largest(values: Array, bounds: Array, kept_bounds: Array) -> Array:
    """The places of each row's largest values, by insertion sort, since rows are short."""
    kept = np.empty(kept_bounds[-1], np.int64)
    for row in range(len(bounds) - 1):
        first, end = kept_bounds[row], kept_bounds[row + 1]
        for at in range(bounds[row], bounds[row + 1]):
            place = min(first + at - bounds[row], end)
            while place > first and values[kept[place - 1]] < values[at]:
                if place < end:
                    kept[place] = kept[place - 1]
                place -= 1
            if place < end:
                kept[place] = at
    return kept
