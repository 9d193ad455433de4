"""The catalogue, made ready for searches."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain

import numpy as np

from models.arrays import Array
from models.ontology.categories import paths_of
from models.recommend.keys import keys_of
from models.tightening.finder import Finder
from streams.items import Item


def price_feature(names: Iterable[str]) -> str:
    """What searches call the price: the catalogue's own spelling, if it is among these."""
    return next((name for name in names if name.lower() == "price"), "price")


class Searchable:
    """Its features are the items' attributes, their price and their categories, at every level."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.item_ids: list[str] = []
        columns = defaultdict[str, list[str]](list)
        levels = cache(lambda filing: "|".join(chain.from_iterable(paths_of(filing))))
        for row, item in enumerate(item for item in items if not item.page_of):
            self.item_ids.append(item.item_id)
            price = {price_feature(item.attributes): item.price} if item.price else {}
            cells = item.attributes | price | {"categories": levels(item.categories)}
            for name, cell in cells.items():
                column = columns[name]
                if len(column) < row:
                    column += [""] * (row - len(column))
                column.append(sys.intern(cell))
        for column in columns.values():
            column += [""] * (len(self.item_ids) - len(column))
        self.finder = Finder(len(self.item_ids), columns)
        self.keys = keys_of(self.item_ids)
        self._rows = {item_id: row for row, item_id in enumerate(self.item_ids)}

    def rows_of(self, item_ids: Iterable[str]) -> Array:
        """Items that are not in the catalogue are left out."""
        known = filter(self._rows.__contains__, dict.fromkeys(item_ids))
        return np.fromiter(map(self._rows.__getitem__, known), np.int32)
