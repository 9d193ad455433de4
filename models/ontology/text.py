"""Compares the texts of a catalogue as bags of words, by TF-IDF or latent semantic analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from models.arrays import Array
from models.ontology.records import Listing, Similarity

_LONGEST = 2000  # characters of an item's text that count
_LATENT = 64  # dimensions of LSA
_CHUNK = 2000  # pairs compared at a time
_WORD = r"[^\W\d_][^\W_]{1,39}"


def text_of(item: Listing) -> str:
    """The title counts twice."""
    return " ".join([item.title, item.title, *item.attributes.values()])[:_LONGEST]


class Corpus:
    def __init__(self, texts: Sequence[str]) -> None:
        vectorizer = TfidfVectorizer(token_pattern=_WORD, sublinear_tf=True, dtype=np.float32)
        # The last text spares the vectorizer an empty vocabulary, which it refuses.
        self._weights = vectorizer.fit_transform([*texts, "xx"])[:-1]
        self._words = vectorizer.get_feature_names_out()
        self._texts_with = np.bincount(self._weights.indices, minlength=len(self._words))

    def telling_words(self, text: int, most: int, *, shared: bool = False) -> dict[str, float]:
        """The text's weightiest words. With `shared`, only those of other texts too, if any."""
        span = slice(*self._weights.indptr[text : text + 2])
        words, weights = self._weights.indices[span], self._weights.data[span]
        if shared and (common := self._texts_with[words] > 1).any():
            words, weights = words[common], weights[common]
        best = np.lexsort((words, -weights))[:most]
        return dict(zip(self._words[words[best]].tolist(), weights[best].tolist(), strict=True))

    def cosines(
        self, groups: Sequence[Sequence[int]], pairs: Array, similarity: Similarity
    ) -> Array:
        """The cosine between the two groups of texts in each pair; NaN if one has no word."""
        starts = np.cumsum([0, *map(len, groups)])
        texts = np.fromiter((text for group in groups for text in group), np.int64)
        shape = len(groups), self._weights.shape[0]
        members = sparse.csr_array((np.ones(len(texts), np.float32), texts, starts), shape)
        vectors = normalize(members @ self._vectors(similarity))
        chunks = np.array_split(pairs, 1 + len(pairs) // _CHUNK)
        found = np.concatenate([_dots(vectors, *chunk.T) for chunk in chunks])
        worded = members @ np.diff(self._weights.indptr) > 0
        return np.where(worded[pairs].all(axis=1), found, np.nan)

    def _vectors(self, similarity: Similarity) -> Any:
        dimensions = min(_LATENT, min(self._weights.shape) - 1)
        if similarity == "tfidf" or dimensions < 2:
            return self._weights
        with np.errstate(invalid="ignore"):  # texts that are all alike have no variance to explain
            return TruncatedSVD(dimensions, random_state=0).fit_transform(self._weights)


def _dots(vectors: Any, wide: Array, narrow: Array) -> Array:
    """Looks only at the words of the narrow vectors, since a wide one may hold every word."""
    entries = sparse.coo_array(vectors[narrow])
    if not entries.nnz:
        return np.zeros(len(narrow))
    products = entries.data * np.ravel(vectors[wide[entries.row], entries.col])
    return np.bincount(entries.row, products, len(narrow))
