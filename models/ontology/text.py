"""Weighs the words of a catalogue's texts by TF-IDF."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.ontology.records import Listing
from trodden.models.ontology.tokens import Tokenizer
from trodden.models.sparse import rows_of_entries, strongest

LONGEST = 2000  # characters of an item's text that count
_AT_ONCE = 1024  # texts


def text_of(item: Listing) -> str:
    """The title counts twice."""
    return " ".join([item.title, item.title, *item.attributes.values()])[:LONGEST]


class Corpus:
    """`weights` has a row of unit length for each text, and a column for each of the `words`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.words, self.weights = _word_counts(iter(texts))
        size, data, bounds = self.weights.shape[0], self.weights.data, self.weights.indptr
        self._frequencies = np.zeros(len(self.words), np.int32)
        np.add.at(self._frequencies, self.weights.indices, np.int32(1))
        idf = 1 + np.log((1 + size) / (1 + self._frequencies))
        for start in range(0, size, _AT_ONCE):
            part = self.weights[start : start + _AT_ONCE]
            part.data[:] = (1 + np.log(part.data)) * idf[part.indices]
            data[bounds[start] : bounds[start] + part.nnz] = part.data / row_norms(part)

    def shared_words(self, texts: Array, most: int) -> csr_array:
        """Each text's top words, among those that other texts have too if there are any."""
        weights = self.weights[texts]
        rows, shared = rows_of_entries(weights), self._frequencies[weights.indices] > 1
        weights.data *= shared | (np.bincount(rows, shared)[rows] == 0)
        weights.eliminate_zeros()
        return strongest(weights, most)


def row_norms(vectors: csr_array) -> Array:
    """For each entry, the norm of its row."""
    rows = rows_of_entries(vectors)
    return np.sqrt(np.bincount(rows, vectors.data**2))[rows]


def _word_counts(texts: Iterator[str]) -> tuple[list[str], csr_array]:
    """The words are sorted, so that ties between them do not depend on the order of the texts."""
    tokenizer, numbers, bounds = Tokenizer(), array("i"), array("i", [0])  # which grow in place
    while some := list(islice(texts, _AT_ONCE)):
        tokens = tokenizer.split(some)
        bounds.frombytes((tokens.bounds[1:] + len(numbers)).tobytes())
        numbers.frombytes(tokens.numbers.tobytes())
    words = sorted(tokenizer.vocabulary[1:])
    places = {word: place for place, word in enumerate(words)}
    columns = np.array([places.get(word, 0) for word in tokenizer.vocabulary], np.int32)
    mentions = columns[np.asarray(numbers)]
    del numbers
    return words, count_matrix(mentions, np.asarray(bounds), len(words))


def count_matrix(columns: Array, bounds: Array, width: int) -> csr_array:
    """How often each row names each column."""
    counts = csr_array(
        (np.ones(len(columns), np.float32), columns, bounds), (len(bounds) - 1, width)
    )
    counts.sum_duplicates()
    return counts
