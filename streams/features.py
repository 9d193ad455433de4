"""The catalogue's features as columns of text, which a change of one item changes in place."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress

from models.ontology.categories import paths_of
from streams.items import Item

_SHORT = 64  # characters; a longer cell is seldom another item's too
_SLICE = 1024  # cells


@lru_cache(maxsize=4096)
def price_feature(*names: str) -> str:
    """What searches call the price: the catalogue's own spelling, if it is among these."""
    return next((name for name in names if name.lower() == "price"), "price")


class Features:
    """They are the items' attributes, their price and their categories, at every level.

    An item keeps its row for good, so another thread may read the columns while they change.
    """

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.rows: dict[str, int] = {}
        self.item_ids: list[str] = []
        self.sought = bytearray()  # for each row, whether searches may find it
        self.columns = defaultdict[str, list[str]](list)  # each may end before the last row
        for item in items:
            self.put(item, offered=True)

    def put(self, item: Item, *, offered: bool) -> bool:
        """Return whether this makes any difference to searches."""
        cells = item.attributes | {"categories": _levels(item.categories)}
        if item.price:
            cells[price_feature(*item.attributes)] = item.price
        row = self.rows.setdefault(item.item_id, len(self.item_ids))
        if row == len(self.item_ids):
            self.item_ids.append(item.item_id)
            self.sought.append(False)
        else:
            cells = dict.fromkeys(self.columns, "") | cells
        sought = offered and not item.page_of
        changed, self.sought[row] = self.sought[row] != sought, sought
        for name, cell in cells.items():
            column = self.columns[name]
            if len(cell) < _SHORT:
                cell = sys.intern(cell)
            if row < len(column):
                changed, column[row] = changed or cell != column[row], cell
            elif cell:
                if row > len(column):
                    column += [""] * (row - len(column))
                column.append(cell)
                changed = True
        return changed


@dataclass(frozen=True)
class Selection:
    """The cells of a column in some rows."""

    cells: list[str]
    chosen: bytes

    def __iter__(self) -> Iterator[str]:
        """A thread may be switched between slices, but not while C code runs through a list."""
        return chain.from_iterable(map(self._slice, range(0, len(self.chosen), _SLICE)))

    def _slice(self, start: int) -> Iterator[str]:
        cells = self.cells[start : start + _SLICE]
        return compress(cells + [""] * (_SLICE - len(cells)), self.chosen[start : start + _SLICE])


@lru_cache(maxsize=1 << 15)
def _levels(categories: str) -> str:
    return "|".join(chain.from_iterable(paths_of(categories)))
