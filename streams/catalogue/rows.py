"""Numbers the catalogue's items, in little memory."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from trodden.models import packed
from trodden.models.recommend.hashing import add_to_index, key_of, keys_of, new_index
from trodden.models.recommend.model.ids import find_row, grown_index


class RowsById(Mapping[str, int]):
    """The latest ids are in a dict, so in a small catalogue a look-up goes no further."""

    def __init__(self, item_ids: Iterable[str] = ()) -> None:
        self.item_ids, self._latest = packed.PackedList[str](), dict[str, int]()
        self._index, self._indexed = new_index(1), 0  # of the earlier ones; its rows are one more
        for item_id in item_ids:
            self.add(item_id)

    def __len__(self) -> int:
        return self._indexed + len(self._latest)

    def __iter__(self) -> Iterator[str]:
        return iter(self.item_ids)

    def __getitem__(self, item_id: str) -> int:
        row: int | None = self.get(item_id)
        if row is None:
            raise KeyError(item_id)
        return row

    def get(self, item_id: str, default: Any = None) -> Any:
        if not self._indexed or item_id in self._latest:
            return self._latest.get(item_id, default)
        row = find_row(self._index, key_of(item_id))
        return row - 1 if row else default

    def add(self, item_id: str) -> int:
        """Give a new id the next row."""
        if len(self._latest) >= packed.LOOSE:
            self._index_latest()
        self.item_ids.append(item_id)
        row = self._latest[item_id] = self._indexed + len(self._latest)
        return row

    def _index_latest(self) -> None:
        self._index = grown_index(self._index, len(self))
        add_to_index(self._index, keys_of(self._latest), self._indexed + 1)
        self._indexed, self._latest = len(self), {}
