"""Applies the catalogue's changes to the tables: items' features, and which items are eligible."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.ontology.records import ITEM_CONCEPTS, ITEM_TERMS, TERM, ItemFeatures
from trodden.models.recommend.hashing import keys_of, row_of, short_keys
from trodden.models.recommend.retrieval.eligibility import Exclusion
from trodden.models.recommend.retrieval.popularity import remove_from_top, update_top_lists
from trodden.models.recommend.retrieval.terms import prefetch_postings, reindex
from trodden.models.recommend.tables import DATES, TERMS, Tables

UPSERT = np.dtype(
    [
        ("key", "i8"),
        ("concepts", "i4", ITEM_CONCEPTS),  # keys
        ("influence", "f4", ITEM_CONCEPTS),
        ("elementary", "u1", ITEM_CONCEPTS),
        ("page_of", "i4"),
        ("terms", TERMS),
        ("dates", DATES),
        ("family", "i4"),
        ("word_count", "i4"),
        ("dimensions", "i4"),
    ],
    align=True,
)


class Upserts(Struct, frozen=True):
    """Items' features as a delta carries them, so that only its author has to encode them."""

    item_ids: list[str] = []
    concepts: list[str] = []
    rows: bytes = b""  # an array of UPSERT
    words: bytes = b""  # of all the rows, end to end
    embeddings: bytes = b""  # of the rows that have dimensions


def encode_upserts(features: Mapping[str, ItemFeatures]) -> Upserts:
    rows, each = np.zeros(len(features), UPSERT), features.values()
    vectors = [it.concepts for it in each]
    concepts = list(chain.from_iterable(vectors))
    distinct = list(dict.fromkeys(concepts))
    key_of = dict(zip(distinct, short_keys(distinct).tolist(), strict=True))
    rows["key"] = keys_of(features)
    pages = {at: it.page_of for at, it in enumerate(each) if it.page_of}
    rows["page_of"][list(pages)] = short_keys(pages.values())
    used = np.arange(ITEM_CONCEPTS) < np.fromiter(map(len, vectors), int)[:, None]
    rows["concepts"][used] = np.fromiter(map(key_of.__getitem__, concepts), np.int32)
    rows["influence"][used] = np.fromiter(chain.from_iterable(map(dict.values, vectors)), float)
    rows["elementary"][used] = [name in it.elementary for it in each for name in it.concepts]
    padded = b"".join([it.terms.ljust(ITEM_TERMS * TERM.itemsize, b"\0") for it in each])
    terms = np.frombuffer(padded, TERM).reshape(-1, ITEM_TERMS)
    rows["terms"]["keys"] = terms["key"]
    rows["terms"]["weights"] = np.minimum(terms["thousandths"], 1000) / 1000
    rows["dates"]["published"] = [it.published for it in each]
    rows["dates"]["expires"] = [it.expires for it in each]
    rows["family"] = [it.family for it in each]
    rows["word_count"] = [len(it.words) // 4 for it in each]
    rows["dimensions"] = [it.dimensions for it in each]
    words, embeddings = b"".join([it.words for it in each]), b"".join([it.embedding for it in each])
    return Upserts(list(features), distinct, rows.tobytes(), words, embeddings)


@entry_kernel
def upsert_all(tables: Tables, upserts: Array) -> None:
    catalogue = tables.catalogue[0]
    for at, upsert in enumerate(upserts):
        for key in upserts[min(at + 1, len(upserts) - 1)].terms.keys:
            prefetch_postings(tables.postings, key)
        row = row_of(tables.item_index, upsert.key)
        item, squares = tables.items[row], 0.0
        for entry in range(ITEM_CONCEPTS):
            remove_from_top(tables.concepts[item.concepts[entry]].top, row)
            item.concepts[entry] = concept = row_of(tables.concept_index, upsert.concepts[entry])
            item.influence[entry] = upsert.influence[entry]
            tables.concepts[concept].elementary = upsert.elementary[entry]
            squares += upsert.influence[entry] ** 2
        item.norm = np.sqrt(squares)
        item.page_of = row_of(tables.concept_index, upsert.page_of)
        dates = tables.dates[row]
        dates.published, dates.expires = upsert.dates.published, upsert.dates.expires
        catalogue.has_dates |= dates.published != 0 or dates.expires != 0
        item.family = upsert.family
        if not item.listed and item.views == 0:
            item.arrived = tables.ticks[0]
        catalogue.listed += not item.listed
        catalogue.deleted -= item.deletion != 0
        item.listed, item.deletion = True, 0
        tables.exclusions[row] &= Exclusion.BLOCKED.value
        reindex(tables.postings, row, item.arrived, tables.terms[row], upsert.terms)
        update_top_lists(tables, row)
    catalogue.most_listed = max(catalogue.most_listed, catalogue.listed)


@entry_kernel
def set_exclusion(tables: Tables, keys: Array, exclusion: int, excluded: Array) -> None:
    for at, key in enumerate(keys):
        row = row_of(tables.item_index, key)
        tables.exclusions[row] = tables.exclusions[row] & ~exclusion | exclusion * excluded[at]


@entry_kernel
def delete_all(tables: Tables, keys: Array) -> None:
    catalogue = tables.catalogue[0]
    catalogue.deletions += 1
    for key in keys:
        row = row_of(tables.item_index, key)
        item, tables.vectors[row].digest = tables.items[row], 0
        if item.key != 0 and item.deletion == 0:
            catalogue.listed -= item.listed
            catalogue.deleted += 1
            item.listed, item.deletion = False, catalogue.deletions
