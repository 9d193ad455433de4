"""Keeps each item's words and embedding in the tables, and works out cosines from them."""

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array, Record
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.ontology.records import EMBEDDING_SIZE, IN_TITLE, WORD_BITS, WORD_SHIFT
from trodden.models.recommend.hashing import mix, row_of
from trodden.models.recommend.tables import FREQUENCY_ROWS, VECTOR_SIZE, Tables
from trodden.models.sparse import SparseRows, span, sparse_rows

_MENTION_POWER = 0.15  # a title that 100 other texts mention doubles its item's odds
_SAMPLE = 8192  # embeddings that their mean is taken from


@entry_kernel
def store_vectors(
    tables: Tables, upserts: Array, words: Array, embeddings: Array, for_search: bool
) -> Array:
    """Return the rows of the items that are new, or whose content has changed.

    Word frequencies count each item's first text, and only grow: neither an edit nor a deletion
    takes a word out, and an item that comes back after it was reclaimed counts again.
    """
    catalogue, start = tables.catalogue[0], 0
    for upsert in upserts:
        own, start = words[start : start + upsert.word_count], start + upsert.word_count
        if len(own) and not tables.vectors[row_of(tables.item_index, upsert.key)].has_words:
            catalogue.texts += 1
            for word in own:
                frequency = _frequency_of(tables.frequencies, word)
                frequency.texts += 1
                frequency.mentions += word & IN_TITLE == 0

    changed, weights = np.empty(len(upserts), np.int64), np.empty(VECTOR_SIZE)
    count = start = embedded = 0
    for upsert in upserts:
        own, start = words[start : start + upsert.word_count], start + upsert.word_count
        row = row_of(tables.item_index, upsert.key)
        vector = tables.vectors[row]
        digest = mix(mix(upsert.dates.published, upsert.dates.expires), upsert.family)
        for word in own:
            digest = mix(digest, word)
        if upsert.dimensions:
            for at, value in enumerate(embeddings[embedded].values):
                digest = mix(digest, value)
                if for_search:
                    tables.embeddings[row].values[at] = value
            catalogue.last_embedded, embedded = max(catalogue.last_embedded, row), embedded + 1
        if vector.digest != digest | 1:
            vector.digest, vector.dimensions = digest | 1, upsert.dimensions
            vector.has_words, changed[count], count = len(own) > 0, row, count + 1
            if for_search:
                kept = tables.words[row].words
                _keep_heaviest(tables.frequencies, catalogue.texts, own, kept, weights)
    return changed[:count]


@kernel
def _frequency_of(frequencies: Array, word: int) -> Record:
    return frequencies[word >> WORD_SHIFT & FREQUENCY_ROWS - 1]


@kernel
def _tf_idf(frequencies: Array, texts: int, word: int) -> float:
    rarity = np.float32(1 + texts) / np.float32(1 + _frequency_of(frequencies, word).texts)
    return float((word & IN_TITLE - 1) * (1 + np.log(max(rarity, np.float32(1)))))


@kernel
def _keep_heaviest(
    frequencies: Array, texts: int, words: Array, kept: Array, weights: Array
) -> None:
    kept[:], lightest = 0, 0
    for at, word in enumerate(words):
        weight = _tf_idf(frequencies, texts, word) if len(words) > VECTOR_SIZE else 0.0
        if at < VECTOR_SIZE:
            kept[at], weights[at] = word, weight
            lightest = at if weight < weights[lightest] else lightest
        elif weight > weights[lightest]:
            kept[lightest], weights[lightest] = word, weight
            for place in range(VECTOR_SIZE):
                lightest = place if weights[place] < weights[lightest] else lightest


class VectorSpace:
    """Compares items as the tables are now: by TF-IDF, and by embeddings of the same length."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._columns = tables, np.zeros(1 << WORD_BITS, np.int32)
        self._means: dict[int, Array] = {}

    def select(self, rows: Array) -> Array:
        """Choose the items to compare, and return the factor by which each one's odds count."""
        weights, columns, bounds, boosts = _text_matrix(self._tables, rows, self._columns)
        self._texts = csr_array((weights, columns, bounds), (len(rows), columns.max(initial=0) + 1))
        self._dimensions = self._tables.vectors["dimensions"][rows]
        self._lengths = np.unique(self._dimensions[self._dimensions > 0]).tolist()
        if self._lengths:
            self._embeddings = np.zeros((len(rows), EMBEDDING_SIZE), np.float32)
        for length in self._lengths:
            have = self._dimensions == length
            self._embeddings[have] = _unit(self._directions(rows[have]) - self._mean(length))
        return np.asarray(boosts)

    def cosines(self, start: int, end: int) -> Array:
        """A row for each selected item before `end`, and a column for each from `start` on."""
        cosines = np.zeros((end, end - start), np.float32)
        _multiply(sparse_rows(self._texts), sparse_rows(self._texts[start:end].T.tocsr()), cosines)
        if self._lengths:
            own = self._dimensions[start:end]
            alike = self._dimensions[:end, None] == np.where(own > 0, own, -1)
            sums = self._embeddings[:end] @ self._embeddings[start:end].T
            sums += cosines
            np.multiply(sums, np.float32(0.5), out=cosines, where=alike)
        return cosines

    def _mean(self, length: int) -> Array:
        """Less this, unrelated items have a cosine near 0, as by their words, with any model."""
        if length not in self._means:
            used = self._tables.catalogue["last_embedded"][0] + 1
            rows = np.flatnonzero(self._tables.vectors["dimensions"][:used] == length)
            sample = self._directions(rows[:: 1 + len(rows) // _SAMPLE])
            self._means[length] = sample.sum(axis=0) / (len(sample) + 1)  # a few keep some of it
        return self._means[length]

    def _directions(self, rows: Array) -> Array:
        return _unit(self._tables.embeddings["values"][rows].astype(np.float32))


@entry_kernel
def _multiply(left: SparseRows, right: SparseRows, product: Array) -> None:
    """Two sparse matrices, for as many rows as the dense product has. SciPy's would be sparse."""
    for row, sums in enumerate(product):
        for at in span(left, row):
            for other in span(right, left.columns[at]):
                sums[right.columns[other]] += left.values[at] * right.values[other]


def _unit(vectors: Array) -> Array:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


@entry_kernel
def _text_matrix(tables: Tables, rows: Array, numbers: Array) -> tuple[Array, Array, Array, Array]:
    """Unit TF-IDF vectors over only the words that these items have, and each item's boost.

    `numbers` is a zero for each possible word, and is left so.
    """
    weights = np.empty(len(rows) * VECTOR_SIZE, np.float32)
    columns, bounds = np.empty(len(weights), np.int32), np.zeros(len(rows) + 1, np.int32)
    boosts, hashes = np.empty(len(rows), np.float32), np.empty(len(weights), np.int32)
    frequencies, texts, end, distinct = tables.frequencies, tables.catalogue[0].texts, 0, 0
    for at, row in enumerate(rows):
        squares, mentions = 0.0, -1
        for word in tables.words[row].words:
            if word == 0:
                break
            if numbers[word >> WORD_SHIFT] == 0:
                hashes[distinct], distinct = word >> WORD_SHIFT, distinct + 1
                numbers[word >> WORD_SHIFT] = distinct
            columns[end] = numbers[word >> WORD_SHIFT]
            weights[end] = _tf_idf(frequencies, texts, word)
            squares, end = squares + weights[end] ** 2, end + 1
            if word & IN_TITLE:  # no more texts mention the title than its rarest word
                found = _frequency_of(frequencies, word).mentions
                mentions = found if mentions < 0 else min(mentions, found)
        for entry in range(bounds[at], end):
            weights[entry] /= np.sqrt(squares)
        bounds[at + 1], boosts[at] = end, (1 + max(mentions, 0)) ** _MENTION_POWER
    for number in hashes[:distinct]:
        numbers[number] = 0
    return weights[:end], columns[:end], bounds, boosts
