"""Owns a model's tables: grows and shrinks them as items come and go, and applies deltas."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from trodden.models.arrays import Array
from trodden.models.ontology.records import ItemFeatures
from trodden.models.recommend.baskets.choice import initialise_baskets
from trodden.models.recommend.baskets.sales import LINE, observe_all
from trodden.models.recommend.config import LearnerConfig, Policy
from trodden.models.recommend.hashing import add_to_index, keys_of, new_index, short_keys
from trodden.models.recommend.model.catalogue import (
    UPSERT,
    Upserts,
    delete_all,
    encode_upserts,
    set_exclusion,
    upsert_all,
)
from trodden.models.recommend.model.comparing import compare_items
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.ids import ItemIds, rows_of
from trodden.models.recommend.model.reclaiming import reclaimable, without_items
from trodden.models.recommend.model.storage import (
    StoredModel,
    load_sections,
    stored_model,
    wrong_size,
)
from trodden.models.recommend.model.vectors import store_vectors
from trodden.models.recommend.ranking.choice import FIRST_COLD_START, initialise
from trodden.models.recommend.retrieval.eligibility import Exclusion
from trodden.models.recommend.retrieval.neighbours import TRANSITION
from trodden.models.recommend.retrieval.popularity import UNSEEN
from trodden.models.recommend.tables import BY_ITEM, CLAIMED, EMBEDDING, FOR_SEARCH, new_tables
from trodden.models.recommend.weights import COLD_START
from trodden.models.recommend.workspace import Workspace, new_workspace

# By index, the tables that grow with it. The first holds the keys.
_INDEXED = {
    "item_index": (*BY_ITEM, *chain(*CLAIMED.values()), "embeddings"),
    "concept_index": ("concepts",),
}
_NO_ROWS = np.zeros(0, np.int64)


class Model:
    """Everything that has been learned about a site, apart from its visitors.

    One that is `only_serving` applies others' deltas and is never stored, so it lacks FOR_SEARCH.
    """

    def __init__(self, config: LearnerConfig = LearnerConfig(), only_serving: bool = False) -> None:
        self.config, self._lacks = config, FOR_SEARCH if only_serving else ()
        self.tables = new_tables()
        self.item_ids = ItemIds(self.tables.item_index)
        self.concept_names = {0: ""}  # by key, in the order of their rows
        self._workspace: Workspace | None = None
        initialise(self.tables.weights)
        initialise_baskets(self.tables.weights)

    @property
    def workspace(self) -> Workspace:
        self._workspace = self._workspace or new_workspace(self.tables, self.config)
        return self._workspace

    def apply(self, delta: ModelDelta) -> None:
        """Models that apply the same deltas in order are bit-identical."""
        if delta.new_items:
            self.add_items(delta.new_items)
        changed = self._upsert(delta.upserts) if delta.upserts.item_ids else _NO_ROWS
        self._exclude(
            Exclusion.UNAVAILABLE, dict.fromkeys(delta.out_of_stock + delta.deleted, True)
        )
        self._exclude(Exclusion.BLOCKED, delta.blocked)
        transitions = np.frombuffer(delta.transitions, TRANSITION)
        observe_all(self.tables, transitions, np.frombuffer(delta.lines, LINE))
        delta.weights.add_to(self.tables.weights)
        if delta.deleted:
            delete_all(self.tables, keys_of(delta.deleted))
        if delta.upserts.item_ids or delta.deleted or delta.searched:
            compare_items(self.tables, len(self.item_ids), delta, changed)
        if delta.deleted:
            self._reclaim()

    def upsert(self, features: Mapping[str, ItemFeatures]) -> None:
        self.apply(ModelDelta(upserts=encode_upserts(features)))

    def add_items(self, item_ids: Sequence[str]) -> list[str]:
        """Give a row to each item that has none, and return those items."""
        keys = keys_of(item_ids)
        places = np.flatnonzero((rows_of(self.tables.item_index, keys) == 0) & (keys != 0)).tolist()
        if new := list(dict.fromkeys([item_ids[at] for at in places])):
            keys = keys[places] if len(new) == len(places) else keys_of(new)
            rows = self._append("item_index", len(self.item_ids), keys)
            self.item_ids.extend(keys, new)
            self.tables.items["popularity"][rows] = UNSEEN
            self.tables.exclusions[rows] = Exclusion.UNLISTED
        return new

    def listed(self) -> int:
        """How many items the catalogue has."""
        return int(self.tables.catalogue["listed"][0])

    def has_had_catalogue(self) -> bool:
        return bool(self.tables.catalogue["most_listed"][0])

    def has_category_pages(self) -> bool:
        """Only those that may be recommended count."""
        return bool(self.tables.items["page_of"][self.tables.exclusions == 0].any())

    def unavailable(self) -> set[str]:
        """The items that are out of stock or deleted."""
        rows = np.flatnonzero(self.tables.exclusions & Exclusion.UNAVAILABLE.value)
        return set(self.ids_of(self.tables.items["key"][rows]))

    def unlisted(self) -> int:
        """How many items it knows only from events, if there is a catalogue."""
        [(listed, most_listed, deleted, *_)] = self.tables.catalogue.tolist()
        return int(most_listed and len(self.item_ids) - 1 - listed - deleted)

    def deferred(self, most: int) -> list[str]:
        """Some items whose neighbours have yet to be searched for, of few categories."""
        rows, items = np.flatnonzero(self.tables.deferred), self.tables.items
        if len(rows) > most:
            order = items["concepts"][rows, 0].astype(np.int64) << 32 | rows
            rows = rows[np.argpartition(order, most)[:most]]
        return self.ids_of(items["key"][rows])

    def ids_of(self, keys: Array) -> list[str]:
        """The id of each item key; "" for 0 and for an item that this model does not know."""
        return self.item_ids.of(keys.ravel())

    def arrays(self) -> dict[str, Array]:
        """The parts of the tables that are in use. With the names they are the whole model."""
        used = dict.fromkeys(BY_ITEM, len(self.item_ids)) | {"concepts": len(self.concept_names)}
        for field, names in CLAIMED.items():
            used |= dict.fromkeys(names, getattr(self.tables, f"last_{field}")[0] + 1)
        used["embeddings"] = self.tables.catalogue["last_embedded"][0] + 1
        used, tables = used | dict.fromkeys(self._lacks, 1), self.tables._asdict().items()
        return {name: table[: used.get(name)] for name, table in tables if name not in _INDEXED}

    def stored(self, *, used_up: bool = False) -> StoredModel:
        """A model that is used up frees its tables meanwhile, so that takes little more memory."""
        arrays = self.arrays()
        if used_up:
            del self.tables, self._workspace
        return stored_model(self.item_ids.by_row, self.concept_names.values(), arrays)

    @classmethod
    def restored(
        cls,
        stored: StoredModel,
        config: LearnerConfig = LearnerConfig(),
        only_serving: bool = False,
    ) -> "Model":
        model = cls(config, only_serving)
        model.add_items(stored.item_ids)
        model._add_concepts(stored.concepts)
        wanted = {
            name: it for name, it in model.tables._asdict().items() if name not in model._lacks
        }
        loaded, arrays = load_sections(stored, wanted), model.arrays()
        for name, rows in loaded.items():
            if rows != len(arrays[name]):
                raise wrong_size(name)
        if "basket cross" not in stored.weight_layout:
            initialise_baskets(model.tables.weights)
        if "cold start" not in stored.weight_layout:
            model.tables.weights[COLD_START] = FIRST_COLD_START
        return model

    def copy(self, config: LearnerConfig) -> "Model":
        return Model.restored(self.stored(), config)

    def _upsert(self, upserts: Upserts) -> Array:
        """Return the rows of the items that are new, or whose content has changed."""
        self.add_items(upserts.item_ids)
        self._add_concepts(upserts.concepts)
        rows, words = np.frombuffer(upserts.rows, UPSERT), np.frombuffer(upserts.words, "<i4")
        upsert_all(self.tables, rows)
        if self.config.policy is not Policy.DEFAULT:  # its lists of members are out of date
            self._workspace = None
        embeddings = np.frombuffer(upserts.embeddings, EMBEDDING)
        return store_vectors(self.tables, rows, words, embeddings, not self._lacks)

    def _exclude(self, exclusion: Exclusion, excluded: Mapping[str, bool]) -> None:
        if excluded:
            self.add_items(list(excluded))
            flags = np.array(list(excluded.values()))
            set_exclusion(self.tables, keys_of(excluded), exclusion.value, flags)

    def _add_concepts(self, names: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(filter(None, names)))
        named = zip(short_keys(distinct).tolist(), distinct, strict=True)
        new = {key: name for key, name in named if key not in self.concept_names}
        self._append("concept_index", len(self.concept_names), np.array(list(new), np.int64))
        self.concept_names |= new

    def _append(self, index: str, used: int, keys: Array) -> slice:
        """Give new keys the next rows of an index and its tables, and return those rows."""
        rows = slice(used, used + len(keys))
        if rows.stop > len(getattr(self.tables, _INDEXED[index][0])):
            self._reallocate(index, self.arrays(), rows.stop)
        getattr(self.tables, _INDEXED[index][0])["key"][rows] = keys
        add_to_index(getattr(self.tables, index), keys, rows.start)
        return rows

    def _reallocate(self, index: str, arrays: Mapping[str, Array], needed: int) -> None:
        """Make an index and its tables anew from these arrays, with room for the rows needed."""
        capacity, names = 1 << (needed - 1).bit_length(), _INDEXED[index]
        # Memory that is never written to takes no room.
        new = {name: np.zeros(capacity, arrays[name].dtype) for name in names}
        for name in names:
            new[name].view(np.uint8)[: arrays[name].nbytes] = arrays[name].view(np.uint8)
        new[index] = new_index(capacity)
        add_to_index(new[index], arrays[names[0]]["key"][1:].astype(np.int64), 1)
        self.tables, self._workspace = self.tables._replace(**new), None
        self.item_ids.index = self.tables.item_index

    def _reclaim(self) -> None:
        if len(rows := reclaimable(self.tables, len(self.item_ids))):
            arrays = without_items(self.arrays(), rows)
            items, concepts = arrays["items"]["key"][1:], arrays["concepts"]["key"].tolist()
            item_ids, self.item_ids = self.ids_of(items), ItemIds(self.tables.item_index)
            self._reallocate("item_index", arrays, 1 + len(items))
            self._reallocate("concept_index", arrays, len(concepts))
            self.item_ids.extend(items, item_ids)
            self.concept_names = {key: self.concept_names[key] for key in concepts}
