"""The catalogue's attributes as columns that change in place, and an index of them for filters."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, compress, islice
from typing import TypeVar

import numpy as np

from trodden.models.arrays import Array
from trodden.models.arrivals import lifetime
from trodden.models.ontology.records import CATEGORIES
from trodden.models.packed import PackedList
from trodden.models.recommend.hashing import keys_of
from trodden.models.tightening.facets import Column, SparseColumn
from trodden.models.tightening.finder import Finder
from trodden.models.tightening.spellings import folded
from trodden.models.times import NEVER
from trodden.streams.catalogue.rows import RowsById
from trodden.streams.catalogue.spilled import SpilledList
from trodden.streams.schemas.items import Item

_SHORT = 64  # characters; a longer cell is seldom another item's too
_MOST_SHARED = 1 << 16  # cells
_SLICE = 1024  # cells
_DENSE_ROWS = 4  # with a cell in one of so many rows, a list takes less room than a dict
_DENSE_CELLS = 64  # start a list. So few columns have one, and a change of an item visits those
_NO_CELLS: list[str] = []

_Value = TypeVar("_Value")


@lru_cache(1024)
def price_feature(*names: str) -> str:
    """What searches call the price: the catalogue's own spelling, if it is among these."""
    for name in names:
        if len(name) == len("price") and name.lower() == "price":
            return name
    return "price"


# One object for equal texts. Python 3.12 would keep for ever what `sys.intern` is given.
_shared: dict[str, str] = {}


def _column(cells: list[str]) -> list[str] | PackedList[str]:
    return SpilledList(cells) if sum(map(len, cells)) > _SHORT * len(cells) else cells


class AttributeColumns:
    """They are the items' attributes, their price and their categories.

    A column's first rows are a list, which grows while enough rows have a cell, and its later rows
    are a dict. So memory follows the number of cells, however many names the items have between
    them. A row never passes to another item, so a thread may read the columns while they change.
    """

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.rows = RowsById()
        self.item_ids = self.rows.item_ids
        self.offered = bytearray()  # for each row, whether a slate may have it
        self.searchable = bytearray()  # and whether searches may find it
        self.published, self.expires = array("q"), array("q")  # and from when, and until when
        self._dense: dict[str, list[str] | PackedList[str]] = {}
        self._sparse: dict[str, dict[int, str]] = {}  # it has every name, in the order they came
        self._sparse_names: dict[int, tuple[str, ...]] = {}  # by row
        self._spellings: dict[str, list[str]] = {}  # of each folded name
        self._names_folded = 0
        for item in items:
            self.put(item, offered=True)

    def __getstate__(self) -> dict[str, object]:
        lists = {name: PackedList(it) for name, it in self._dense.items() if isinstance(it, list)}
        return vars(self) | {"_dense": self._dense | lists}

    def put(self, item: Item, *, offered: bool) -> tuple[int, bool]:
        """Return its row, and whether this makes any difference to searches."""
        cells = item.attributes | {CATEGORIES: _shared.setdefault(item.categories, item.categories)}
        if item.price:
            cells[price_feature(*item.attributes)] = item.price
        if len(_shared) > _MOST_SHARED:
            _shared.clear()
        row, searchable = self.rows.get(item.item_id), offered and not item.page_of
        published, expires = lifetime(item)
        if is_new := row is None:
            row = self.rows.add(item.item_id)
            changed = searchable or (published, expires) != (0, NEVER)
            self.published.append(published)
            self.expires.append(expires)
            self.offered.append(offered)
            self.searchable.append(searchable)  # last, since an index has as many rows as this
        else:
            cells = dict.fromkeys([*self._dense, *self._sparse_names.pop(row, ())], "") | cells
            changed = self.searchable[row] != searchable
            changed |= (published, expires) != (self.published[row], self.expires[row])
            self.offered[row], self.searchable[row] = offered, searchable
            self.published[row], self.expires[row] = published, expires
        sparse_names: list[str] = []
        for name, cell in cells.items():
            if len(cell) < _SHORT:
                cell = _shared.setdefault(cell, cell)
            column = self._dense.get(name, _NO_CELLS)
            gap = row - len(column)
            if is_new and not gap and row:
                column.append(cell)
            elif gap < 0:
                if cell != column[row]:
                    changed, column[row] = True, cell
                    if isinstance(column, SpilledList):
                        self._dense[name] = column.repacked()
            elif is_new and gap < min(_DENSE_ROWS, row):
                column.extend([""] * gap + [cell])
            else:
                changed |= self._put_sparse(name, row, cell)
                if row in self._sparse[name]:
                    sparse_names.append(_shared.setdefault(name, name))
        if sparse_names:
            self._sparse_names[row] = tuple(sparse_names)
        return row, changed

    def compacted(self, kept: bytes) -> "AttributeColumns":
        """A copy with only the rows that `kept` marks. Every name stays, so filters stay valid."""
        copy, new_rows = AttributeColumns(), list(accumulate(kept, initial=0))

        def renumbered(by_row: dict[int, _Value]) -> dict[int, _Value]:
            return {new_rows[row]: it for row, it in by_row.items() if kept[row]}

        copy.rows = RowsById(compress(self.item_ids, kept))
        copy.item_ids = copy.rows.item_ids
        copy.offered = bytearray(compress(self.offered, kept))
        copy.searchable = bytearray(compress(self.searchable, kept))
        copy.published = array("q", compress(self.published, kept))
        copy.expires = array("q", compress(self.expires, kept))
        copy._dense = {name: _column([*compress(it, kept)]) for name, it in self._dense.items()}
        copy._sparse = {name: renumbered(cells) for name, cells in self._sparse.items()}
        copy._sparse_names = renumbered(self._sparse_names)
        return copy

    def columns(self, searchable: bytes) -> dict[str, Column]:
        """Each column's cells in the rows that `searchable` marks, numbered as among those rows."""
        places, found = list(accumulate(searchable, initial=0)), dict[str, Column]()
        for name, later in self._sparse.copy().items():
            # Cells move from the dict to the list, so the dict is read first.
            cells, first = later.copy(), self._dense.get(name, [])
            if len(first) * _DENSE_ROWS >= len(searchable):
                beyond = range(len(first), len(searchable))
                rest = [cells.get(it, "") for it in beyond] if cells else []
                found[name] = Selection([*first, *rest] if rest else first, searchable)
            else:
                cells.update(enumerate(first[:]))
                filled = (it for it in cells if cells[it] and it < len(searchable))
                rows = sorted(it for it in filled if searchable[it])
                found[name] = SparseColumn([places[it] for it in rows], [cells[it] for it in rows])
        return found

    def availability(self, rows: Iterable[int]) -> list[tuple[int, int, int, int]]:
        published, expires = self.published, self.expires
        return [(published[it], expires[it], self.offered[it], self.searchable[it]) for it in rows]

    def attribute_names(self) -> list[str]:
        return list(self._sparse)

    def cells(self, name: str, rows: Sequence[int] | None = None) -> list[str]:
        """Of the attribute, in whatever letter case the items name it. None stands for all rows."""
        if self._names_folded < len(self._sparse):
            for spelling in islice(self._sparse, self._names_folded, None):
                self._spellings.setdefault(folded(spelling), []).append(spelling)
            self._names_folded = len(self._sparse)
        rows = range(len(self.item_ids)) if rows is None else rows
        found = [""] * len(rows)
        for spelling in self._spellings.get(folded(name), ()):
            first, later = self._dense.get(spelling, []), self._sparse[spelling]
            if len(rows) > len(first) // 4:  # a packed list is quicker read whole
                first = first[:] if isinstance(first, PackedList) else first
            found = [
                cell or (first[row] if row < len(first) else later.get(row, ""))
                for row, cell in zip(rows, found, strict=True)
            ]
        return found

    def _put_sparse(self, name: str, row: int, cell: str) -> bool:
        """Set a cell beyond the column's list, and return whether it was another."""
        later = self._sparse.setdefault(name, {})
        if cell == later.get(row, ""):
            return False
        if not cell:
            del later[row]
            return True
        later[row] = cell
        beyond = range(len(self._dense.get(name, ())), len(self.item_ids))
        if len(later) * _DENSE_ROWS >= len(beyond) and (beyond.start or len(later) >= _DENSE_CELLS):
            cells = [later.get(it, "") for it in beyond]
            if beyond.start:
                self._dense[name].extend(cells)
            else:
                self._dense[name] = _column(cells)
            self._sparse[name] = {}
        return True


@dataclass(frozen=True)
class Selection:
    """The cells of a column in some rows."""

    cells: list[str] | PackedList[str]
    chosen: bytes

    def __iter__(self) -> Iterator[str]:
        """A thread may be switched between slices, but not while C code runs through a list."""
        return chain.from_iterable(map(self._slice, range(0, len(self.chosen), _SLICE)))

    def _slice(self, start: int) -> Iterator[str]:
        cells = self.cells[start : start + _SLICE]
        return compress(cells + [""] * (_SLICE - len(cells)), self.chosen[start : start + _SLICE])


@dataclass(frozen=True)
class _ChosenIds:
    item_ids: Sequence[str]
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> str:
        return self.item_ids[int(self.rows[at])]


class SearchIndex:
    """An index of the items that could be found when it was made. Its rows are its own.

    It lacks those that had expired by `now`. It has those that were not yet published, so that no
    new index is needed when their time comes. `version` is the item table's, before it was made.
    """

    def __init__(
        self, catalogue: AttributeColumns | Iterable[Item], now: int = -1, version: int = 0
    ) -> None:
        if not isinstance(catalogue, AttributeColumns):
            catalogue = AttributeColumns(catalogue)
        found = np.frombuffer(bytes(catalogue.searchable), bool)
        # A slice is a copy. An array cannot grow while NumPy looks into it.
        expires = np.frombuffer(catalogue.expires[: len(found)], np.int64)
        found = found & (expires > now)
        searchable, self.version = found.tobytes(), version
        self.first_expiry = int(expires[found].min(initial=NEVER))
        self.item_ids = _ChosenIds(catalogue.item_ids, np.flatnonzero(found).astype(np.int32))
        self.keys = keys_of(Selection(catalogue.item_ids, searchable))
        self.finder = Finder(len(self.item_ids), catalogue.columns(searchable))
