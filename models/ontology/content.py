"""Works out what an item is compared with others by: its words, embedding, family and dates.

None of it depends on the other items, so one that comes alone is described as well as one of a
file. The model weighs the words by IDF when it searches.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from trodden.models.arrays import Array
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
from trodden.models.ontology.similarity import strongest
from trodden.models.ontology.text import LONGEST, count_matrix, words_of
from trodden.models.ontology.tokens import Tokenizer, Tokens
from trodden.models.recommend.hashing import bits_of, keys_of

_TITLE_COUNT = 3  # a word of the title counts as often
_GRAM = 4  # characters of an n-gram, by which a compound or an inflected word matches its parts
_TITLE_GRAM_COUNT, _GRAM_COUNT = 0.7, 0.3
_LONG_WORD = 10  # letters. Outside the title, shorter words have no n-grams
_NUMBER = re.compile(r"(?<![^\W_])\d+(?:[.,]\d+)*")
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
    title_words, title_grams = _counts(titles, shortest=3)
    words, grams = _counts(rest, shortest=_LONG_WORD)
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
    tokenizer = Tokenizer()
    tokens = tokenizer.split(texts)
    words, grams = zip(*[_hashes(token, shortest) for token in tokenizer.vocabulary], strict=True)
    return _spelled_out(tokens, words), _spelled_out(tokens, grams)


def _spelled_out(tokens: Tokens, hashes: Sequence[bytes]) -> csr_array:
    bounds = np.cumsum([0, *map(len, hashes)], dtype=np.int32) // 4
    spelled = count_matrix(np.frombuffer(b"".join(hashes), "<i4"), bounds, 1 << WORD_BITS)
    return count_matrix(*tokens, len(hashes)) @ spelled


@lru_cache(1 << 17)
def _hashes(token: str, shortest: int) -> tuple[bytes, bytes]:
    words = words_of(token)
    padded = [f"<{word}>" for word in words if len(word) >= shortest]
    grams = [f"#{it[at : at + _GRAM]}" for it in padded for at in range(len(it) - _GRAM + 1)]
    return _hashed(words + _NUMBER.findall(token)), _hashed(grams)


def _hashed(words: list[str]) -> bytes:
    return b"".join([(bits_of(it) % (1 << WORD_BITS)).to_bytes(4, "little") for it in words])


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
