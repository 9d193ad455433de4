"""The cosines between the texts at the ends of the ontology's edges."""

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.ontology.records import Similarity
from trodden.models.sparse import SparseRows, rows_of_entries, span, sparse_rows

_LATENT = 64  # dimensions of LSA


def cosines(weights: csr_array, texts: csr_array, edges: csr_array, how: Similarity) -> Array:
    """The cosine for each entry of `edges`, or NaN if an end has no word.

    `texts` says for each element which rows of `weights` add up to its text.
    """
    vectors = _latent(weights) if how == "lsa" else weights
    numbered = csr_array((np.arange(edges.nnz), edges.indices, edges.indptr), edges.shape)
    dots, squares = np.zeros(edges.nnz), np.zeros(edges.shape[0])
    children, dense = sparse_rows(numbered.T.tocsr()), np.zeros(vectors.shape[1])
    _multiply(sparse_rows(vectors), sparse_rows(texts), children, dense, dots, squares)
    lengths = np.sqrt(squares[rows_of_entries(edges)] * squares[edges.indices])
    return np.asarray(dots / np.where(lengths > 0, lengths, np.nan))


def _latent(weights: csr_array) -> csr_array:
    from sklearn.decomposition import TruncatedSVD  # it takes over a second to import

    if (dimensions := min(_LATENT, min(weights.shape) - 1)) < 2:
        return weights
    with np.errstate(invalid="ignore"):  # texts that are all alike have no variance to explain
        return csr_array(TruncatedSVD(dimensions, random_state=0).fit_transform(weights))


@entry_kernel
def _multiply(
    vectors: SparseRows,
    texts: SparseRows,
    children: SparseRows,
    dense: Array,
    dots: Array,
    squares: Array,
) -> None:
    """Make one element's vector dense at a time, since all concepts' together may be vast."""
    for element in range(len(squares)):
        for text in span(texts, element):
            for at in span(vectors, texts.columns[text]):
                dense[vectors.columns[at]] += vectors.values[at]
        for edge in span(children, element):
            for text in span(texts, children.columns[edge]):
                for at in span(vectors, texts.columns[text]):
                    dots[children.values[edge]] += dense[vectors.columns[at]] * vectors.values[at]
        for text in span(texts, element):
            for at in span(vectors, texts.columns[text]):
                squares[element] += dense[vectors.columns[at]] ** 2
                dense[vectors.columns[at]] = 0
