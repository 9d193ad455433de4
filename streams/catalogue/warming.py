"""Runs every kernel of serving once, so that none is compiled while a page waits."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.placements.backfill import FEW
from trodden.models.placements.definition import Boost, Cap, Filter, Pin, Placement
from trodden.models.placements.pages import PageFiller
from trodden.models.placements.slate import PageSpec, SlateSpec
from trodden.models.placements.table import ItemTable
from trodden.models.recommend.event import Event, request_at
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.retrieval.eligibility import keys_not_wanted_again
from trodden.models.recommend.serving.preview import baseline_items, preview, remembered
from trodden.models.recommend.serving.results import rank
from trodden.models.results.rules import ResultRules
from trodden.models.tightening.finder import Finder
from trodden.streams.catalogue.index import AttributeColumns
from trodden.streams.catalogue.words.analysis import plain
from trodden.streams.schemas.items import Item

_PLACEMENT = Placement("next", (Pin(item_id="0"), Cap(attribute="a", most=1)))


def warm_up_serving() -> None:
    model, visitor = warm_up_preview()
    baseline_items(model, visitor, 1)
    remembered(model, visitor, bought=False)
    keys_not_wanted_again(model.tables, visitor, 1)
    view = Event("view", "visitor", "item", time=1, ingestion_time=1)
    rank(model, None, view, keys_of(["item"]), 1)  # the choice model ranks only after a view

    page = PageSpec([SlateSpec(_PLACEMENT, request_at(1), 3)], explain=True)
    for size in 2, FEW + 1:  # a large catalogue takes another way
        PageFiller().fill(model, _table_of(size), [page], 1)
    warm_up_rules()


def warm_up_preview() -> tuple[Model, Record]:
    """Return a model, and a visitor who has been given a slate."""
    model = Model()
    return model, preview(model, [None], [request_at(1)], [[]]).visitors[0]


def warm_up_rules() -> None:
    """Run the kernels that need no model."""
    Finder(1, {"colour": ["red"]}).examine({})
    table, conditions = _table_of(2), (Filter(attribute="a", min=0), Boost(attribute="a", factor=2))
    rules = ResultRules(Placement("next", _PLACEMENT.rules + conditions), table, 1)
    rows, keys = np.arange(2), table.searchable_keys()[:2]
    rules.admits(rows, None, 1)
    rules.boosted(np.ones(2), keys)
    rules.arranged(rows, keys, 1, 1)
    plain("茶")


def _table_of(size: int) -> ItemTable:
    return ItemTable(AttributeColumns(Item(str(it)) for it in range(size)))
