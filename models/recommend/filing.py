"""Files items under their concepts, as the catalogue says."""

from collections.abc import Iterable, Mapping

import numpy as np

from models.arrays import Array
from models.kernel import entry_kernel
from models.recommend.index import slot_of
from models.recommend.keys import keys_of
from models.recommend.popularity import withdraw
from models.recommend.tables import ITEM_CONCEPTS, Tables
from models.recommend.traffic import promote


def concept_keys(names: Iterable[str]) -> Array:
    """Concept keys are positive and 31 bits wide, which keeps a visitor's x(s) small."""
    return np.asarray(keys_of(names) % (2**31 - 1) + 1)


def strongest(vector: Mapping[str, float]) -> list[str]:
    """The concepts of u(c) that the model keeps. Of equals, the first listed come first."""
    return sorted(vector, key=vector.__getitem__, reverse=True)[:ITEM_CONCEPTS]


@entry_kernel
def file_items(tables: Tables, keys: Array, concepts: Array, influence: Array) -> None:
    for row, key in enumerate(keys):
        slot = slot_of(tables.item_index, key)
        item, squares = tables.items[slot], 0.0
        for entry in range(ITEM_CONCEPTS):
            withdraw(tables.concepts[item.concepts[entry]].leaders, slot)
            item.concepts[entry] = concepts[row, entry]
            item.influence[entry] = influence[row, entry]
            squares += influence[row, entry] ** 2
        item.norm = np.sqrt(squares)
        promote(tables, slot)
