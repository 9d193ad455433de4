"""Weighs the words of a catalogue's texts by TF-IDF."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from operator import add
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array, vstack

from trodden.models.arrays import Array
from trodden.models.ontology.records import Listing
from trodden.models.ontology.similarity import rows_of_entries, strongest
from trodden.models.ontology.tokens import Tokenizer

LONGEST = 2000  # characters of an item's text that count
_AT_ONCE = 1024  # texts
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# With Thai, Lao, Burmese, Khmer, kana and Hangul: the scripts that run their words together.
_UNSPACED = re.compile(
    f"([{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7a3]+)"
)
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_INDIC = "\u0900-\u0963\u0970-\u0dff"  # whose vowel signs are no letters to `re`
_WORD = re.compile(rf"[{_INDIC}]{{2,40}}|[^\W\d_][^\W_]{{1,39}}")


def text_of(item: Listing) -> str:
    """The title counts twice."""
    return " ".join([item.title, item.title, *item.attributes.values()])[:LONGEST]


def words_of(text: str) -> list[str]:
    """Where a script has no spaces, each ideograph and each two characters count as a word.

    >>> words_of("USB-C 緑茶セット")
    ['usb', '緑', '茶', '緑茶', '茶セ', 'セッ', 'ット']
    """
    parts = _UNSPACED.split(normalize("NFKC", text).lower())
    words = _WORD.findall(" ".join(parts[::2]))
    for run in parts[1::2]:
        words += [*_IDEOGRAPH.findall(run), *map(add, run, run[1:])]
    return words


class Corpus:
    """`weights` has a row of unit length for each text, and a column for each of the `words`."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.words, parts = _word_counts(iter(texts))
        self._frequencies = np.zeros(len(self.words), np.int32)
        for part in parts:
            np.add.at(self._frequencies, part.indices, np.int32(1))
        idf = 1 + np.log((1 + sum(part.shape[0] for part in parts)) / (1 + self._frequencies))
        for part in parts:
            part.data[:] = (1 + np.log(part.data)) * idf[part.indices]
            part.data /= row_norms(part)
        self.weights = vstack(parts, "csr")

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


def _word_counts(texts: Iterator[str]) -> tuple[list[str], list[csr_array]]:
    """The pattern of a word is slow, so it sees each distinct token only once."""
    tokenizer, parts = Tokenizer(), []
    while some := list(islice(texts, _AT_ONCE)):
        parts.append(tokenizer.split(some))
    found = [words_of(token) for token in tokenizer.vocabulary]
    words = sorted(set(chain.from_iterable(found)))
    numbers = map(dict(zip(words, count())).__getitem__, chain.from_iterable(found))
    bounds = np.cumsum([0, *map(len, found)], dtype=np.int32)
    spelled = count_matrix(np.fromiter(numbers, np.int32), bounds, len(words))
    return words, [(count_matrix(*part, len(found)) @ spelled).sorted_indices() for part in parts]


def count_matrix(columns: Array, bounds: Array, width: int) -> csr_array:
    return csr_array((np.ones(len(columns), np.float32), columns, bounds), (len(bounds) - 1, width))
