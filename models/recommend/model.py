"""Owns a model's tables: grows them as items appear, and applies lessons to them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from backports import zstd

from trodden.models.arrays import Array
from trodden.models.ontology.records import Filing
from trodden.models.recommend.choice import start_weights
from trodden.models.recommend.filing import FILED, Filed, encode_filings, file_all
from trodden.models.recommend.index import build_index, insert
from trodden.models.recommend.keys import keys_of, short_keys
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.popularity import HALF_LIVES, LEADERS, UNSEEN
from trodden.models.recommend.rules import Policy, Rules
from trodden.models.recommend.standing import Bar, set_bars
from trodden.models.recommend.tables import (
    CONCEPT,
    ITEM,
    NEAR_ROW,
    NEXT_ROW,
    PAIR_ROW,
    PAIR_ROWS,
    Tables,
)
from trodden.models.recommend.terms import POSTING_LISTS, POSTINGS, TERMS
from trodden.models.recommend.traffic import TRANSITION, observe_all
from trodden.models.recommend.weights import WEIGHTS
from trodden.models.recommend.workspace import Workspace, new_workspace

_PER_ITEM, _ROWS = ("items", "bars", "terms"), ("next_rows", "later_rows", "earlier_rows")
_PIECE = 1 << 22  # bytes compressed together


class Model:
    """Everything that has been learned about a site, apart from its visitors."""

    def __init__(self, rules: Rules = Rules()) -> None:
        self.rules = rules
        self.item_ids = {0: ""}  # by key, in slot order
        self.concept_names = {0: ""}  # likewise
        self.tables = Tables(
            ticks=np.zeros(1, np.int64),
            listed=np.zeros(1, np.int64),
            last_row=np.zeros(1, np.int64),
            item_index=build_index(np.zeros(1), 1),
            items=np.zeros(1, ITEM),
            bars=np.zeros(1, np.uint8),
            next_rows=np.zeros(1, NEXT_ROW),
            later_rows=np.zeros(1, NEAR_ROW),
            earlier_rows=np.zeros(1, NEAR_ROW),
            pair_keys=np.zeros(PAIR_ROWS, np.int64),
            pair_rows=np.zeros(PAIR_ROWS, PAIR_ROW),
            terms=np.zeros(1, TERMS),
            postings=np.zeros(POSTING_LISTS, POSTINGS),
            concept_index=build_index(np.zeros(1), 1),
            concepts=np.zeros(1, CONCEPT),
            trending=np.zeros(len(HALF_LIVES), LEADERS),
            weights=np.zeros(WEIGHTS, np.int32),
        )
        self._workspace: Workspace | None = None
        start_weights(self.tables.weights)

    @property
    def workspace(self) -> Workspace:
        self._workspace = self._workspace or new_workspace(self.tables, self.rules)
        return self._workspace

    def follow(self, lesson: Lesson) -> None:
        """Apply a lesson. Models that follow the same lessons in order are bit-identical."""
        if lesson.new_items:
            self.add_items(lesson.new_items)
        if lesson.filed.item_ids:
            self._file(lesson.filed)
        self._bar(Bar.GONE, dict.fromkeys(lesson.gone, True))
        self._bar(Bar.BLOCKED, lesson.blocked)
        observe_all(self.tables, np.frombuffer(lesson.transitions, TRANSITION))
        changed = np.frombuffer(lesson.changed, "<i4")
        self.tables.weights[changed] += np.frombuffer(lesson.changes, "<i4")

    def file(self, filings: Mapping[str, Filing]) -> None:
        self._file(encode_filings(filings))

    def add_items(self, item_ids: Sequence[str]) -> list[str]:
        """Give a slot to each item that has none, and return those items."""
        named = zip(keys_of(item_ids).tolist(), item_ids, strict=True)
        new = {key: item_id for key, item_id in named if key not in self.item_ids}
        if new:
            first, keys = len(self.item_ids), np.array(list(new), np.int64)
            self.item_ids.update(new)
            self._make_room()
            added = self.tables.items[first : len(self.item_ids)]
            added["key"], added["heat"] = keys, UNSEEN
            self.tables.bars[first : len(self.item_ids)] = Bar.UNLISTED
            insert(self.tables.item_index, keys, first)
        return list(new.values())

    def unlisted(self) -> int:
        """How many items it knows only from events, if there is a catalogue."""
        return (listed := int(self.tables.listed[0])) and len(self.item_ids) - 1 - listed

    def ids_of(self, keys: Array) -> list[str]:
        """The id of each item key; "" for 0 and for an item that this model has not met."""
        return [self.item_ids.get(key, "") for key in keys.ravel().tolist()]

    def arrays(self) -> dict[str, Array]:
        """The parts of the tables that are in use. With the names they are the whole model."""
        used = dict.fromkeys(_PER_ITEM, len(self.item_ids)) | {"concepts": len(self.concept_names)}
        used |= dict.fromkeys(_ROWS, self.tables.last_row[0] + 1)
        return {
            name: array[: used.get(name)]
            for name, array in self.tables._asdict().items()
            if not name.endswith("_index")
        }

    def buffers(self) -> dict[str, list[bytes]]:
        """The arrays, compressed in pieces so that no second copy of them is ever made."""
        return {
            name: [zstd.compress(data[at : at + _PIECE], 1) for at in range(0, len(data), _PIECE)]
            for name, array in self.arrays().items()
            for data in [array.view(np.uint8).data]
        }

    @classmethod
    def restored(
        cls,
        item_ids: Sequence[str],
        concepts: Sequence[str],
        buffers: Mapping[str, Sequence[bytes]],
        rules: Rules,
    ) -> "Model":
        """Rebuild a model from its item ids, its concepts' names and its `buffers()`."""
        model = cls(rules)
        model.add_items(item_ids)
        model._add_concepts(concepts)
        for name in model.arrays():
            data, filled = getattr(model.tables, name).view(np.uint8), 0
            for piece in map(zstd.decompress, buffers[name]):
                data[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
                filled += len(piece)
            if filled != model.arrays()[name].nbytes:
                raise ValueError(f"the model's {name} do not have the size that they should")
        return model

    def copy(self, rules: Rules) -> "Model":
        names = list(self.item_ids.values()), list(self.concept_names.values())
        return Model.restored(*names, self.buffers(), rules)

    def _file(self, filed: Filed) -> None:
        self.add_items(filed.item_ids)
        self._add_concepts(filed.concepts)
        file_all(self.tables, np.frombuffer(filed.rows, FILED))
        if self.rules.policy is not Policy.DEFAULT:  # its lists of members are out of date
            self._workspace = None

    def _bar(self, bar: Bar, barred: Mapping[str, bool]) -> None:
        if barred:
            self.add_items(list(barred))
            set_bars(self.tables, keys_of(barred), bar.value, np.array(list(barred.values())))

    def _add_concepts(self, names: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(filter(None, names)))
        named = zip(short_keys(distinct).tolist(), distinct, strict=True)
        new = {key: name for key, name in named if key not in self.concept_names}
        first, keys = len(self.concept_names), np.array(list(new), np.int64)
        self.concept_names.update(new)
        self._make_room()
        self.tables.concepts["key"][first : len(self.concept_names)] = keys
        insert(self.tables.concept_index, keys, first)

    def _make_room(self) -> None:
        grown = {
            **self._grown((*_PER_ITEM, *_ROWS), "item_index", len(self.item_ids)),
            **self._grown(("concepts",), "concept_index", len(self.concept_names)),
        }
        if grown:
            self.tables = self.tables._replace(**grown)
            self._workspace = None

    def _grown(self, names: Sequence[str], index: str, needed: int) -> dict[str, Array]:
        """Larger copies of some arrays and their index, if they hold fewer rows than needed."""
        keys = getattr(self.tables, names[0])["key"]
        if needed <= len(keys):
            return {}
        capacity, used = 1 << (needed - 1).bit_length(), self.arrays()
        # Memory that is never written to takes no room.
        new = {name: np.zeros(capacity, used[name].dtype) for name in names}
        for name in names:
            new[name].view(np.uint8)[: used[name].nbytes] = used[name].view(np.uint8)
        return new | {index: build_index(keys[: 1 + np.count_nonzero(keys)], capacity)}
