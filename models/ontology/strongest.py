"""Picks the largest entries from every row of a sparse matrix at once."""

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array


def rows_of_entries(matrix: csr_array) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def strongest(matrix: csr_array, most: int) -> csr_array:
    """Up to so many entries of each row, the largest first and equals in the order they have.

    >>> strongest(csr_array([[0.1, 0.7, 0.3], [0, 0, 0.2]]), 2).indices.tolist()
    [1, 2, 2]
    """
    rows = rows_of_entries(matrix)
    # Positive floats order like their bit patterns, so one sort of integers does it all.
    order = np.argsort((rows << 32) - matrix.data.astype(np.float32).view(np.int32), kind="stable")
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < most]
    bounds = np.append(0, np.minimum(np.diff(matrix.indptr), most).cumsum())
    return csr_array((matrix.data[kept], matrix.indices[kept], bounds), matrix.shape)
