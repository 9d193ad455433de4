"""The cosines of sparse vectors of words, and the largest entries of each."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.ontology.records import Similarity

_LATENT = 64  # dimensions of LSA


class _Rows(NamedTuple):
    """A sparse matrix, as a kernel takes it."""

    bounds: Array
    columns: Array
    values: Array


def cosines(weights: csr_array, texts: csr_array, edges: csr_array, how: Similarity) -> Array:
    """The cosine for each entry of `edges`, or NaN if an end has no word.

    `texts` says for each element which rows of `weights` add up to its text.
    """
    vectors = _latent(weights) if how == "lsa" else weights
    numbered = csr_array((np.arange(edges.nnz), edges.indices, edges.indptr), edges.shape)
    dots, squares = np.zeros(edges.nnz), np.zeros(edges.shape[0])
    children, dense = _rows(numbered.T.tocsr()), np.zeros(vectors.shape[1])
    _multiply(_rows(vectors), _rows(texts), children, dense, dots, squares)
    lengths = np.sqrt(squares[rows_of_entries(edges)] * squares[edges.indices])
    return np.asarray(dots / np.where(lengths > 0, lengths, np.nan))


def _latent(weights: csr_array) -> csr_array:
    from sklearn.decomposition import TruncatedSVD  # it takes over a second to import

    if (dimensions := min(_LATENT, min(weights.shape) - 1)) < 2:
        return weights
    with np.errstate(invalid="ignore"):  # texts that are all alike have no variance to explain
        return csr_array(TruncatedSVD(dimensions, random_state=0).fit_transform(weights))


def _rows(matrix: csr_array) -> _Rows:
    bounds, columns = (it.astype(np.int32, copy=False) for it in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.float32 if matrix.dtype.kind == "f" else np.int32, copy=False)
    return _Rows(bounds.view(np.uint32), columns.view(np.uint32), values)


@entry_kernel
def _multiply(
    vectors: _Rows, texts: _Rows, children: _Rows, dense: Array, dots: Array, squares: Array
) -> None:
    """Make one element's vector dense at a time, since all concepts' together may be vast."""
    for element in range(len(squares)):
        for text in _span(texts, element):
            for at in _span(vectors, texts.columns[text]):
                dense[vectors.columns[at]] += vectors.values[at]
        for edge in _span(children, element):
            for text in _span(texts, children.columns[edge]):
                for at in _span(vectors, texts.columns[text]):
                    dots[children.values[edge]] += dense[vectors.columns[at]] * vectors.values[at]
        for text in _span(texts, element):
            for at in _span(vectors, texts.columns[text]):
                squares[element] += dense[vectors.columns[at]] ** 2
                dense[vectors.columns[at]] = 0


@kernel
def _span(matrix: _Rows, row: int) -> range:
    return range(matrix.bounds[row], matrix.bounds[row + 1])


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
