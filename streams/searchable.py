"""The catalogue, made ready for searches."""

from collections.abc import Iterable

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.keys import keys_of
from trodden.models.tightening.finder import Finder
from trodden.streams.features import Features, Selection
from trodden.streams.items import Item


class Searchable:
    """An index of the items that could be found when it was made. Its rows are its own."""

    def __init__(self, catalogue: Features | Iterable[Item]) -> None:
        features = catalogue if isinstance(catalogue, Features) else Features(catalogue)
        sought = bytes(features.sought)
        self.item_ids = list(Selection(features.item_ids, sought))
        self.keys = keys_of(Selection(features.item_ids, sought))
        self.finder = Finder(len(self.item_ids), features.columns(sought))
        self._places, found = features.rows, np.frombuffer(sought, bool)
        # The last entry answers for every item that came later, or never.
        self._rows = np.append(np.where(found, found.cumsum() - 1, -1), -1).astype(np.int32)

    def rows_of(self, item_ids: Iterable[str]) -> Array:
        """Items that are not in the index are left out."""
        last = len(self._rows) - 1
        rows = self._rows[[min(self._places.get(it, last), last) for it in dict.fromkeys(item_ids)]]
        return np.asarray(rows[rows >= 0])
