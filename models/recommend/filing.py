"""Files items under their concepts and terms, as the catalogue says."""

from collections.abc import Mapping
from itertools import chain

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.ontology.records import ITEM_CONCEPTS, ITEM_TERMS, TERM, Filing
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.keys import keys_of, short_keys
from trodden.models.recommend.popularity import withdraw
from trodden.models.recommend.standing import Bar
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.terms import TERMS, prefetch_postings, repost
from trodden.models.recommend.traffic import promote

FILED = np.dtype(
    [
        ("key", "i8"),
        ("concepts", "i4", ITEM_CONCEPTS),  # keys
        ("influence", "f4", ITEM_CONCEPTS),
        ("elementary", "u1", ITEM_CONCEPTS),
        ("page_of", "i4"),
        ("terms", TERMS),
    ],
    align=True,
)


class Filed(Struct, frozen=True):
    """Filings as a lesson carries them, so that only its author has to encode them."""

    item_ids: list[str] = []
    concepts: list[str] = []
    rows: bytes = b""  # an array of FILED


def encode_filings(filings: Mapping[str, Filing]) -> Filed:
    filed, each = np.zeros(len(filings), FILED), filings.values()
    concepts = list(chain.from_iterable([it.concepts for it in each]))
    filed["key"] = keys_of(filings)
    pages = {at: it.page_of for at, it in enumerate(each) if it.page_of}
    filed["page_of"][list(pages)] = short_keys(pages.values())
    sizes = np.array([len(it.concepts) for it in each], int)
    used = np.arange(ITEM_CONCEPTS) < sizes[:, None]
    filed["concepts"][used] = short_keys(concepts)
    filed["influence"][used] = [weight for it in each for weight in it.concepts.values()]
    filed["elementary"][used] = [name in it.elementary for it in each for name in it.concepts]
    padded = b"".join([it.terms.ljust(ITEM_TERMS * TERM.itemsize, b"\0") for it in each])
    terms = np.frombuffer(padded, TERM).reshape(-1, ITEM_TERMS)
    filed["terms"]["keys"] = terms["key"]
    filed["terms"]["weights"] = np.minimum(terms["thousandths"], 1000) / 1000
    return Filed(list(filings), list(dict.fromkeys(concepts)), filed.tobytes())


@entry_kernel
def file_all(tables: Tables, filings: Array) -> None:
    for at, filed in enumerate(filings):
        for key in filings[min(at + 1, len(filings) - 1)].terms.keys:
            prefetch_postings(tables.postings, key)
        slot = slot_of(tables.item_index, filed.key)
        item, squares = tables.items[slot], 0.0
        for entry in range(ITEM_CONCEPTS):
            withdraw(tables.concepts[item.concepts[entry]].leaders, slot)
            item.concepts[entry] = concept = slot_of(tables.concept_index, filed.concepts[entry])
            item.influence[entry] = filed.influence[entry]
            tables.concepts[concept].elementary = filed.elementary[entry]
            squares += filed.influence[entry] ** 2
        item.norm = np.sqrt(squares)
        item.page_of = slot_of(tables.concept_index, filed.page_of)
        if not item.listed and item.views == 0:
            item.arrived = tables.ticks[0]
        tables.listed[0] += not item.listed
        item.listed = True
        tables.bars[slot] &= Bar.BLOCKED.value
        repost(tables.postings, slot, item.arrived, tables.terms[slot], filed.terms)
        promote(tables, slot)
