"""Builds a catalogue's ontology and each item's features (Preda et al., sections 3 and 5)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil

import numpy as np
from scipy.sparse import csr_array, eye_array

from trodden.models.arrays import Array
from trodden.models.ontology.content import with_content
from trodden.models.ontology.graph import influences, path_counts
from trodden.models.ontology.hierarchy import Hierarchy
from trodden.models.ontology.records import (
    ITEM_CONCEPTS,
    ITEM_TERMS,
    TERM,
    Edge,
    ItemFeatures,
    Listing,
    OntologyConfig,
)
from trodden.models.ontology.similarity import cosines
from trodden.models.ontology.text import Corpus, row_norms, text_of
from trodden.models.recommend.hashing import short_keys
from trodden.models.sparse import rows_of_entries, strongest

PART = 100_000  # items whose words are weighed together

_CONTEXTS_IN_A_PART = 4  # at least, since each part weighs the context again
_WORD_CONCEPTS = 6  # for an item with no category
_LEAST_BETA = 0.05  # equation 1 allows no edge a β of 0
# An item's words have weights of norm 1. Two more terms match items that share no word:
_CONCEPT_WEIGHT = 0.2  # its strongest concept
_SITE_WEIGHT = 0.05  # and "", which every item has
_AT_ONCE = 1024  # items


def extract_features(
    items: Sequence[Listing], config: OntologyConfig, others: Sequence[Listing] = ()
) -> dict[str, ItemFeatures]:
    """Return each item's features by its id. `others` are more items of the same catalogue.

    >>> albums = [Listing("a", categories="Music > Jazz|Sale")]
    >>> extract_features(albums, OntologyConfig())["a"].concepts
    {'music > jazz': 1.0, 'sale': 1.0, 'music': 0.9}
    """
    return with_content(items, features_of(items, config, others))


def features_of(
    items: Sequence[Listing], config: OntologyConfig, others: Sequence[Listing] = ()
) -> Iterator[ItemFeatures]:
    """Each item's place in the ontology in turn.

    Many items are weighed in equal parts, so the first can be sent while the rest wait their turn.
    """
    context = [*others, *_defining(items, config.edges)]
    parts = ceil(len(items) / max(PART, _CONTEXTS_IN_A_PART * len(context)))
    for number in range(parts):
        part = items[len(items) * number // parts : len(items) * (number + 1) // parts]
        ids = {item.item_id for item in part} if context else set()
        beside = {item.item_id: item for item in context if item.item_id not in ids}
        yield from _first_features(len(part), [*part, *beside.values()], config)


def _defining(items: Sequence[Listing], edges: Sequence[Edge]) -> list[Listing]:
    """The items that every part needs for its concepts and edges to mean the same."""
    named = {end for edge in edges for end in (edge.parent, edge.child)}
    of_each_category = {item.categories: item for item in items} if edges else {}
    return [*(it for it in items if it.page_of or it.item_id in named), *of_each_category.values()]


def _first_features(
    size: int, items: Sequence[Listing], config: OntologyConfig
) -> Iterator[ItemFeatures]:
    hierarchy, corpus = Hierarchy(items, config.edges), Corpus(map(text_of, items))
    orphans = hierarchy.orphans()
    shared = corpus.shared_words(orphans, _WORD_CONCEPTS)
    words = map(corpus.words.__getitem__, shared.indices)
    hierarchy.attach(orphans[rows_of_entries(shared)], words)
    elements, edges = hierarchy.adjacency()
    found = influences(_betas(edges, elements, corpus, config), config.combine).sorted_indices()
    names = {number: name for name, number in hierarchy.concepts.items()}
    elementary = {name for at, name in names.items() if edges.indptr[at] == edges.indptr[at + 1]}
    word_keys = short_keys(corpus.words)

    for start in range(0, size, _AT_ONCE):
        part = slice(start, min(start + _AT_ONCE, size))
        pages = [hierarchy.pages.get(at, "") for at in range(part.start, part.stop)]
        vectors = list(_vectors(found[elements[part]], names, pages))
        terms = _terms(strongest(corpus.weights[part], ITEM_TERMS - 2), word_keys, vectors)
        for vector, packed, page_of in zip(vectors, terms, pages, strict=True):
            yield _features(vector, [it for it in vector if it in elementary], packed, page_of)


def _betas(edges: csr_array, elements: Array, corpus: Corpus, config: OntologyConfig) -> csr_array:
    """The editor's β, or else the cosine of the two ends' texts, or 1 if one of them has none.

    A concept's text is that of its page and of all the items under it.
    """
    under = (path_counts(edges).astype(bool) + eye_array(edges.shape[0], dtype=bool)).tocsr()
    under = under[elements].T.tocsr()
    measured = cosines(corpus.weights, under, edges, config.similarity)
    measured = np.nan_to_num(measured, nan=1).clip(_LEAST_BETA, 1)
    beta = np.where(np.isnan(edges.data), measured, edges.data)
    return csr_array((beta, edges.indices, edges.indptr), edges.shape)


def _vectors(
    found: csr_array, names: dict[int, str], pages: list[str]
) -> Iterator[dict[str, float]]:
    """Each item's concepts, the strongest first. A page has its own concept before them."""
    found = strongest(found, found.shape[1])
    concepts = list(map(names.__getitem__, found.indices.tolist()))
    weights = found.data.round(5).tolist()
    for (start, end), page_of in zip(pairwise(found.indptr.tolist()), pages, strict=True):
        vector = dict(zip(concepts[start:end], weights[start:end], strict=True))
        yield {page_of: 1.0} | vector if page_of else vector


def _terms(words: csr_array, word_keys: Array, vectors: list[dict[str, float]]) -> list[bytes]:
    keys, weights = np.zeros((2, len(vectors), ITEM_TERMS))
    rows, used = np.arange(len(vectors)), np.diff(words.indptr)
    worded = np.arange(ITEM_TERMS) < used[:, None]
    keys[worded], weights[worded] = word_keys[words.indices], words.data / row_norms(words)
    keys[rows, used] = short_keys(["> " + next(iter(vector), "") for vector in vectors])
    weights[rows, used] = _CONCEPT_WEIGHT
    used += list(map(bool, vectors))
    keys[rows, used], weights[rows, used] = short_keys([""]), _SITE_WEIGHT

    terms = np.zeros(keys.shape, TERM)
    terms["key"], terms["thousandths"] = keys, np.rint(1000 * weights)
    packed, starts = terms.tobytes(), rows * ITEM_TERMS * TERM.itemsize
    spans = zip(starts.tolist(), (starts + (used + 1) * TERM.itemsize).tolist(), strict=True)
    return [packed[start:end] for start, end in spans]


def _features(
    vector: dict[str, float], elementary: list[str], terms: bytes, page_of: str
) -> ItemFeatures:
    if len(vector) > ITEM_CONCEPTS:
        # Equations 5 and 6 rest on the elementary concepts, the farthest and so the weakest.
        kept = list(dict.fromkeys([*elementary[: ITEM_CONCEPTS // 2], *vector]))[:ITEM_CONCEPTS]
        vector = {concept: weight for concept, weight in vector.items() if concept in kept}
        elementary = [concept for concept in elementary if concept in kept]
    return ItemFeatures(vector, elementary, terms, page_of)
