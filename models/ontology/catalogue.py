"""Builds a catalogue's ontology, and files each item in it (Preda et al., sections 3 and 5)."""

from collections.abc import Mapping, Sequence
from math import hypot

import numpy as np

from models.ontology.graph import ancestors_first, influences, parents_in
from models.ontology.outline import Element, Outline
from models.ontology.records import ITEM_CONCEPTS, ITEM_TERMS, Filing, Listing, Recipe, Similarity
from models.ontology.text import Corpus, text_of

_WORD_CONCEPTS = 6  # for an item with no category
_LEAST_BETA = 0.05  # equation 1 allows no edge a β of 0
# Beside an item's words, whose weights have a length of up to 1, two terms find it other items:
_SHELF_WEIGHT = 0.2  # its strongest concept
_SITE_WEIGHT = 0.05  # and "", which every item has


def file_items(
    items: Sequence[Listing], recipe: Recipe, beside: Sequence[Listing] = ()
) -> dict[str, Filing]:
    """Return each item's filing by its id. `beside` are other items of the same catalogue.

    >>> albums = [Listing("a", categories="Music > Jazz|Sale")]
    >>> file_items(albums, Recipe())["a"].concepts
    {'music > jazz': 1.0, 'sale': 1.0, 'music': 0.9}
    """
    if not items:
        return {}
    ids = {item.item_id for item in items}
    everything = [*items, *(item for item in beside if item.item_id not in ids)]
    corpus, outline = Corpus(list(map(text_of, everything))), Outline(everything, recipe.edges)
    for number in outline.unfiled():
        for word in corpus.telling_words(number, _WORD_CONCEPTS, shared=True):
            outline.link([word, number])
    found = influences(_betas(outline, corpus, recipe.similarity), recipe.combine)
    return {
        item.item_id: _filing(element, found, corpus.telling_words(number, ITEM_TERMS - 2))
        for number, (item, element) in enumerate(zip(items, outline.elements, strict=False))
    }


def _betas(
    outline: Outline, corpus: Corpus, similarity: Similarity
) -> dict[tuple[Element, Element], float]:
    """The editor's β, or else the cosine of the two ends' texts, or 1 if one of them has none.

    A concept's text is that of its page and of all the items under it.
    """
    parents = parents_in(outline.beta)
    texts: dict[Element, list[int]] = {element: [] for element in ancestors_first(parents)}
    for number, element in enumerate(outline.elements):
        texts.setdefault(element, []).append(number)
    for element in reversed(texts):
        texts[element] = list(dict.fromkeys(texts[element]))
        for parent in parents.get(element, ()):
            texts[parent] += texts[element]

    numbers = {element: number for number, element in enumerate(texts)}
    pairs = np.array([numbers[end] for edge in outline.beta for end in edge], np.int64)
    cosines = corpus.cosines(list(texts.values()), pairs.reshape(-1, 2), similarity)
    measured = np.nan_to_num(cosines, nan=1).clip(_LEAST_BETA, 1).tolist()
    return {
        edge: given or cosine
        for (edge, given), cosine in zip(outline.beta.items(), measured, strict=True)
    }


def _filing(
    element: Element,
    found: Mapping[Element, Mapping[Element, float]],
    words: Mapping[str, float],
) -> Filing:
    page_of = element if isinstance(element, str) else ""
    vector = {page_of: 1.0} if page_of else {}
    vector |= {str(concept): weight for concept, weight in found.get(element, {}).items()}
    strongest = sorted(vector, key=vector.__getitem__, reverse=True)
    # Equations 5 and 6 rest on the elementary concepts, which are the farthest and so the weakest.
    elementary = [it for it in strongest if not found.get(it)]
    kept = list(dict.fromkeys(elementary[: ITEM_CONCEPTS // 2] + strongest))[:ITEM_CONCEPTS]

    length = hypot(*words.values())
    terms = {word: round(weight / length, 3) for word, weight in words.items()}
    terms |= {f"> {concept}": _SHELF_WEIGHT for concept in strongest[:1]} | {"": _SITE_WEIGHT}
    return Filing(
        {concept: round(vector[concept], 5) for concept in strongest if concept in kept},
        [concept for concept in elementary if concept in kept],
        terms,
        page_of,
    )
