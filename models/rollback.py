"""Joins what an earlier model had learned with the catalogue that a later one has."""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.model.priors import set_priors
from trodden.models.recommend.model.reclaiming import without_items
from trodden.models.recommend.model.storage import StoredModel, stored_model
from trodden.models.recommend.retrieval.eligibility import Exclusion
from trodden.models.recommend.retrieval.popularity import MEDIUM, UNSEEN
from trodden.models.recommend.tables import BY_ITEM, FOR_SEARCH, NEIGHBOUR_LISTS, TOP_SIZE, Tables

# What comes from the catalogue. Every other table and field is learned from events.
_CATALOGUE_TABLES = frozenset(
    ["dates", "similar", "vectors", *FOR_SEARCH, "deferred", "frequencies", "terms", "postings"]
)
_ITEM_FIELDS = "key", "norm", "concepts", "influence", "page_of", "listed", "deletion", "family"
_CONCEPT_FIELDS = "key", "elementary"


def learned_part(model: Model) -> StoredModel:
    """All that `rolled_back` needs of the earlier model."""
    arrays = {name: it for name, it in model.arrays().items() if name not in _CATALOGUE_TABLES}
    arrays["catalogue"] = arrays["catalogue"].copy()
    arrays["catalogue"]["last_embedded"] = 0
    return _stored(model, arrays)


def rolled_back(current: Model, earlier: Model, now: int) -> Model:
    """An item that has come since is as new, and one that has been reclaimed since stays away.

    Both models are used up. `now` is in epoch milliseconds.
    """
    # Items that are known only from events come and go with those events.
    current.add_items(earlier.ids_of(_keys(earlier)[_is_only_from_events(earlier)]))
    unknown = _is_only_from_events(current) & ~np.isin(_keys(current), _keys(earlier))
    new = _without(current, unknown)
    old = _without(earlier, ~np.isin(_keys(earlier), new["items"]["key"]))
    item_rows, concept_rows = (_rows_in(new[it], old[it]) for it in ("items", "concepts"))

    for lists in *(old[it] for it in (*NEIGHBOUR_LISTS, "pair_successors", "sales")), *_tops(old):
        lists["items"] = item_rows[lists["items"]]
    arrays = old | {name: new[name] for name in (*_CATALOGUE_TABLES, "catalogue", "exclusions")}
    # Today there is none, but a table that is added may be.
    for name in set(BY_ITEM) - _CATALOGUE_TABLES - {"exclusions", "items"}:
        arrays[name] = _moved(old[name], item_rows, new[name], ())
    arrays["concepts"] = _moved(old["concepts"], concept_rows, new["concepts"], _CONCEPT_FIELDS)
    arrays["items"] = items = _moved(old["items"], item_rows, new["items"], _ITEM_FIELDS)

    is_new = np.ones(len(items), bool)
    is_new[item_rows] = False
    items["popularity"][is_new] = UNSEEN
    was_listed, had_concepts = np.zeros_like(items["listed"]), np.zeros_like(items["concepts"])
    was_listed[item_rows] = old["items"]["listed"]
    had_concepts[item_rows] = concept_rows[old["items"]["concepts"]]
    items["arrived"][items["listed"] & ~was_listed & (items["views"] == 0)] = old["ticks"][0]
    arrays["postings"]["arrived"] = items["arrived"][arrays["postings"]["items"]]

    model = Model.restored(_stored(current, arrays), current.config)
    is_changed = (items["listed"] != was_listed) | (items["concepts"] != had_concepts).any(axis=1)
    if len(changed := np.flatnonzero(is_changed)) or len(old["items"]) < len(earlier.item_ids):
        _refill_top_lists(model.tables, len(items))
        set_priors(model.tables, len(items), changed, now)
    return model


def _stored(model: Model, arrays: dict[str, Array]) -> StoredModel:
    concepts = (model.concept_names[key] for key in arrays["concepts"]["key"].tolist())
    return stored_model(model.ids_of(arrays["items"]["key"]), concepts, arrays)


def _keys(model: Model) -> Array:
    return np.asarray(model.arrays()["items"]["key"])


def _tops(arrays: dict[str, Array]) -> tuple[Array, Array]:
    return arrays["trending"], arrays["concepts"]["top"]


def _is_only_from_events(model: Model) -> Array:
    """The catalogue has never listed, deleted or blocked it."""
    return np.asarray(model.arrays()["exclusions"] == Exclusion.UNLISTED.value)


def _without(model: Model, is_left_out: Array) -> dict[str, Array]:
    if not is_left_out.any():
        return model.arrays()
    arrays = without_items(model.arrays(), np.flatnonzero(is_left_out))
    arrays["catalogue"]["deleted"] = np.count_nonzero(arrays["items"]["deletion"])
    return arrays


def _rows_in(table: Array, other: Array) -> Array:
    """For each row of the other table, the row of this one that has its key, or 0."""
    _, here, there = np.intersect1d(table["key"], other["key"], True, return_indices=True)
    rows = np.zeros(len(other), np.int32)
    rows[there] = here
    return rows


def _moved(learned: Array, rows: Array, current: Array, catalogue_fields: tuple[str, ...]) -> Array:
    """The current table, with nothing learned in it but these records in these rows."""
    table, kept = np.zeros(len(current), current.dtype), np.flatnonzero(rows)
    table[rows[kept]], table[0] = learned[kept], learned[0]
    for name in catalogue_fields:
        table[name] = current[name]
    return table


def _refill_top_lists(tables: Tables, count: int) -> None:
    """Give each concept the most popular of the items that it has now."""
    rows, places = np.nonzero(tables.items["concepts"][:count])
    concepts = tables.items["concepts"][rows, places]
    popularity = tables.items["popularity"][rows, MEDIUM]
    order = np.lexsort((-popularity, concepts))
    ranks = np.arange(len(order)) - np.searchsorted(concepts[order], concepts[order])
    best, tops = order[ranks < TOP_SIZE], tables.concepts["top"]
    at = concepts[best], ranks[ranks < TOP_SIZE]
    tops["items"], tops["popularity"] = 0, 0
    tops["items"][at], tops["popularity"][at] = rows[best], popularity[best]
