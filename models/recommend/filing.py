"""Files items under their concepts and terms, as the catalogue says."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from models.arrays import Array
from models.kernel import entry_kernel
from models.ontology.records import ITEM_CONCEPTS, Filing
from models.recommend.index import slot_of
from models.recommend.keys import keys_of
from models.recommend.popularity import withdraw
from models.recommend.standing import Bar
from models.recommend.tables import Tables
from models.recommend.terms import TERMS, repost
from models.recommend.traffic import promote

_FILED = np.dtype(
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


def short_keys(names: Iterable[str]) -> Array:
    """Keys of concepts and terms are positive and 31 bits wide, which keeps x(s) small."""
    return np.asarray(keys_of(names) % (2**31 - 1) + 1)


def encode_filings(filings: Mapping[str, Filing]) -> Array:
    filed, each = np.zeros(len(filings), _FILED), filings.values()
    filed["key"] = keys_of(filings)
    filed["page_of"] = short_keys(it.page_of for it in each) * [bool(it.page_of) for it in each]
    _fill(filed["concepts"], [it.concepts for it in each], short_keys)
    _fill(filed["influence"], [it.concepts.values() for it in each], list)
    _fill(
        filed["elementary"], [[name in it.elementary for name in it.concepts] for it in each], list
    )
    _fill(filed["terms"]["keys"], [it.terms for it in each], short_keys)
    _fill(filed["terms"]["weights"], [it.terms.values() for it in each], list)
    return filed


def _fill(table: Array, rows: list[Collection[Any]], read: Callable[[Iterable[Any]], Any]) -> None:
    used = np.arange(table.shape[1]) < np.array(list(map(len, rows)))[:, None]
    table[used] = read(chain.from_iterable(rows))


@entry_kernel
def file_all(tables: Tables, filings: Array) -> None:
    for filed in filings:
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
