"""The catalogue as arrays for the kernels: what is on offer, and the attributes that rules name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from trodden.models.arrays import Array
from trodden.models.placements.attributes import VALUE, Attribute
from trodden.models.recommend.hashing import add_to_index, keys_of, new_index
from trodden.models.references import by_reference
from trodden.models.times import NEVER

_ROW = np.dtype(
    [
        ("key", "i8"),
        ("published", "i8"),
        ("expires", "i8"),
        ("version", "u4"),  # the table's, when the row last changed
        ("offered", "?"),  # it is in stock, and not blocked
        ("searchable", "?"),  # and it is no category's page
    ],
    align=True,
)


def in_date(items: Array, now: int) -> Array:
    """Whether each of these rows has been published, and has not expired."""
    return np.asarray((items["published"] <= now) & (now < items["expires"]))


class ItemColumns(Protocol):
    """A catalogue with a row for each item. It may gain rows, but never renumbers them."""

    @property
    def item_ids(self) -> Sequence[str]: ...

    @property
    def rows(self) -> Mapping[str, int]: ...

    def availability(self, rows: Iterable[int]) -> list[tuple[int, int, int, int]]:
        """When each is published and expires, and whether it is offered and searchable."""

    def attribute_names(self) -> Sequence[str]: ...

    def cells(self, name: str, rows: Sequence[int] | None = None) -> list[str]:
        """Of the attribute, in whatever letter case. None stands for all rows."""


@by_reference
class ItemArrays(NamedTuple):
    """A row is one more than the catalogue's. Row 0 stands for any item outside it."""

    rows: Array  # a hash index
    items: Array
    codes: Array  # by row and column: where the item's values start
    values: Array  # by column and place
    extents: Array  # by column: the least and the greatest number
    withdrawn: Array  # rising keys of what a site with no catalogue has blocked or deleted


class ItemTable:
    """It reads an attribute when a rule first names it, and from then on keeps it up to date."""

    def __init__(self, columns: ItemColumns) -> None:
        self.columns, self.is_catalogue = columns, False  # there has been an item
        self.size = 0  # rows of the catalogue
        self.version = 0  # of the rows
        self.generation = 0  # of the attributes' words
        self._attributes: dict[str, Attribute] = {}
        self._column_of: dict[str, int] = {}
        self._measured = set[str]()
        codes, values = np.zeros((1, 0), np.int32), np.zeros((0, 1), VALUE)
        items, none = np.zeros(1, _ROW), np.zeros(0, np.int64)
        items["expires"] = NEVER
        self.arrays = ItemArrays(new_index(1), items, codes, values, np.zeros((0, 2)), none)
        self.update(range(len(columns.item_ids)))

    def update(self, rows: Sequence[int]) -> None:
        """Take in these rows of the catalogue, which are new or have changed."""
        if not rows:
            return
        self._add_rows()
        self.version, self.is_catalogue = self.version + 1, True
        own, items = np.array(rows) + 1, self.arrays.items
        fields = ["published", "expires", "offered", "searchable"]
        items[fields][own] = self.columns.availability(rows)
        items["version"][own] = self.version
        for name, attribute in list(self._attributes.items()):
            self._code(name, own, self.columns.cells(name, rows))
            if attribute.is_outgrown():
                del self._attributes[name]
                self.generation += 1

    def compacted(self, columns: ItemColumns, kept: bytes) -> "ItemTable":
        """A table of these columns, which have the rows that `kept` marks. Versions go on."""
        table, rows = ItemTable(columns), 1 + np.flatnonzero(np.frombuffer(kept, bool))
        table.version, table.is_catalogue = self.version, True
        table.arrays.items["version"][1 : table.size + 1] = self.arrays.items["version"][rows]
        return table

    def withdraw(self, item_ids: Iterable[str]) -> None:
        self.arrays = self.arrays._replace(withdrawn=np.sort(keys_of(item_ids)))

    def has_read(self, names: set[str]) -> bool:
        return self._attributes.keys() >= names

    def read(self, name: str, prepared: Attribute | None = None) -> tuple[Attribute, int]:
        """The attribute of this folded name, and its column. A thread may have prepared it."""
        if name not in self._attributes:
            cells = self.columns.cells(name)[: self.size]
            self._attributes[name] = prepared or Attribute(name, cells)
            self._column_of.setdefault(name, len(self._column_of))
            self._resize(codes=(0, len(self._column_of)), extents=(len(self._column_of), 0))
            self._code(name, np.arange(1, self.size + 1), cells)
        return self._attributes[name], self._column_of[name]

    def values_on_offer(self, name: str) -> Array:
        """Those of the attribute's values that some item on offer has."""
        _, column = self.read(name)
        values = self.arrays.values[column]
        starts = np.flatnonzero(
            np.bincount(self.arrays.codes[self.arrays.items["offered"], column])
        )
        counts = values["count"][starts]
        before = counts.cumsum() - counts
        return np.asarray(values[np.repeat(starts - before, counts) + np.arange(counts.sum())])

    def measure(self, name: str) -> None:
        """Bring the attribute's extent up to date."""
        if name not in self._measured:
            values = self.values_on_offer(name)
            numbers = values["number"][(values["measure"] == 0) & ~np.isnan(values["number"])]
            extent = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
            self.arrays.extents[self._column_of[name]] = extent
            self._measured.add(name)

    def searchable_keys(self, changed_after: int = -1) -> Array:
        items = self.arrays.items[: self.size + 1]
        return np.asarray(items["key"][items["searchable"] & (items["version"] > changed_after)])

    def _add_rows(self) -> None:
        first, self.size = self.size + 1, len(self.columns.item_ids)
        keys = keys_of(self.columns.item_ids[first - 1 :])
        if self.size >= len(self.arrays.items):
            capacity = 1 << self.size.bit_length()
            self._resize(items=(capacity,), codes=(capacity, 0))
            self.arrays = self.arrays._replace(rows=new_index(capacity))
            add_to_index(self.arrays.rows, self.arrays.items["key"][1:first].copy(), 1)
        self.arrays.items["key"][first : self.size + 1] = keys
        add_to_index(self.arrays.rows, keys, first)

    def _code(self, name: str, rows: Array, cells: Sequence[str]) -> None:
        attribute, column = self._attributes[name], self._column_of[name]
        self.arrays.codes[rows, column] = attribute.codes_of(cells)
        first, values = attribute.take_values()
        self._resize(values=(column + 1, 1 << (first + len(values)).bit_length()))
        self.arrays.values[column, first : first + len(values)] = values
        self._measured.discard(name)

    def _resize(self, **least_shapes: tuple[int, ...]) -> None:
        for name, least in least_shapes.items():
            old = getattr(self.arrays, name)
            if (shape := tuple(map(max, old.shape, least))) != old.shape:
                new = np.zeros(shape, old.dtype)  # memory that is never written to takes no room
                new[tuple(map(slice, old.shape))] = old
                self.arrays = self.arrays._replace(**{name: new})
