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
    values = matrix.data.astype(np.int32 if matrix.dtype.kind == "i" else np.float32, copy=False)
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
