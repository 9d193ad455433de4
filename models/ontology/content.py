"""Works out what an item is compared with others by: its words, embedding, family and dates.

None of it depends on the other items, so one that comes alone is described as well as one of a
file. The model weighs the words by IDF when it searches.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.ontology.families import family_keys
from trodden.models.ontology.records import (
    EMBEDDING_SIZE,
    IN_TITLE,
    WORD_BITS,
    WORD_SHIFT,
    ItemFeatures,
    Listing,
    stored_time,
)
from trodden.models.ontology.text import LONGEST, count_matrix
from trodden.models.ontology.tokens import Words, find_words, hash_of
from trodden.models.recommend.hashing import keys_of, mix
from trodden.models.sparse import strongest

_TITLE_COUNT = 3  # a word of the title counts as often
_GRAM = 4  # characters of an n-gram, by which a compound or an inflected word matches its parts
_TITLE_GRAM_COUNT, _GRAM_COUNT = 0.7, 0.3
_SHORT_WORD, _LONG_WORD = 3, 10  # letters that a word needs for n-grams: in the title, elsewhere
_LAST_DIGIT = ord("9")  # a number has no n-grams
_LONGEST_TITLE, _LONGEST_CATEGORIES = 300, 500  # characters that count
_MOST_WORDS = 256
_WEIGHT_UNIT = 32  # of a stored weight
_AT_ONCE = 4096  # items


def with_content(
    items: Sequence[Listing], features: Iterable[ItemFeatures]
) -> dict[str, ItemFeatures]:
    """Complete each item's features, and return them by its id."""
    parts = (items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE))
    words = (packed for part in parts for packed in _packed_words(part))
    completed = {}
    for item, given, packed, family in zip(items, features, words, family_keys(items), strict=True):
        embedding = _packed_embedding(item.embedding) if item.embedding else b""
        completed[item.item_id] = replace(
            given,
            published=stored_time(item.published),
            expires=stored_time(item.expires),
            family=family,
            words=packed,
            embedding=embedding,
            dimensions=len(item.embedding) if embedding else 0,
        )
    return completed


def _packed_words(items: Sequence[Listing]) -> list[bytes]:
    titles = [item.title[:_LONGEST_TITLE] for item in items]
    rest = [
        " ".join([item.categories[:_LONGEST_CATEGORIES], *item.attributes.values()])[:LONGEST]
        for item in items
    ]
    title_words, title_grams = _counts(titles, _SHORT_WORD)
    words, grams = _counts(rest, _LONG_WORD)
    counts = words + _TITLE_COUNT * title_words
    counts.data = 1 + np.log(counts.data)
    title_grams.data[:], grams.data[:] = _TITLE_GRAM_COUNT, _GRAM_COUNT
    weights = counts + (title_grams + grams)
    if np.diff(weights.indptr).max() > _MOST_WORDS:
        weights = strongest(weights.sorted_indices(), _MOST_WORDS)
    weights.data = np.minimum(np.rint(_WEIGHT_UNIT * weights.data), IN_TITLE - 1)
    title_words.data[:] = IN_TITLE
    flagged = (weights + title_words).sorted_indices()
    packed = (flagged.indices << WORD_SHIFT | flagged.data.astype(np.int32)).astype("<i4").tobytes()
    return [packed[start:end] for start, end in pairwise((4 * flagged.indptr).tolist())]


def _counts(texts: list[str], shortest: int) -> tuple[csr_array, csr_array]:
    """Of each text's words, and of the n-grams of those of at least this length, by hash."""
    words = find_words(texts, numbers=True)
    hashes, grams, bounds = _hashes(words, shortest)
    width = 1 << WORD_BITS
    return count_matrix(hashes % width, words.bounds, width), count_matrix(
        grams % width, bounds, width
    )


@entry_kernel
def _hashes(words: Words, shortest: int) -> tuple[Array, Array, Array]:
    """Those of the words, those of the n-grams, and where each text's n-grams start.

    The first and the last n-gram of a word take in its edge, and so have one letter less.
    """
    hashes, grams = np.empty(len(words.spans), np.int32), np.empty(len(words.codes), np.int32)
    bounds, count = np.zeros(len(words.bounds), np.int32), 0
    for text in range(len(bounds) - 1):
        for word in range(words.bounds[text], words.bounds[text + 1]):
            start, end = words.spans[word, 0], words.spans[word, 1]
            hashes[word] = hash_of(words.codes, start, end)
            if end - start >= shortest and words.codes[start] > _LAST_DIGIT:
                for at in range(start - 1, end + 2 - _GRAM):
                    letters = hash_of(words.codes, max(at, start), min(at + _GRAM, end))
                    grams[count], count = mix(letters, at < start), count + 1
        bounds[text + 1] = count
    return hashes, grams[:count], bounds


def _packed_embedding(embedding: Sequence[float]) -> bytes:
    """Only its direction counts. A longer one is folded by a count sketch, which keeps angles."""
    values = np.nan_to_num(np.array(embedding, float), posinf=0, neginf=0)
    if not values.any():
        return b""
    places, signs = np.arange(len(values)) % EMBEDDING_SIZE, _signs(len(values))
    folded = np.bincount(places, signs * values / abs(values).max(), EMBEDDING_SIZE)
    if not folded.any():
        return b""
    return bytes(np.rint(127 * folded / abs(folded).max()).astype(np.int8))


@lru_cache(8)
def _signs(dimensions: int) -> Array:
    return np.where(keys_of(map(str, range(dimensions))) < 0, -1.0, 1.0)
