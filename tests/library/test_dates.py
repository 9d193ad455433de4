"""`published`, `expires` and `embedding`, in the library."""

import pickle
from datetime import UTC, datetime
from threading import Lock

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.models.learning import view
from trodden import Recommender
from trodden.catalogue import MemoryCatalogue, parse_items
from trodden.history import learn_log
from trodden.models.arrivals import GROUP
from trodden.models.evaluation.dataset import Dataset
from trodden.models.learner import InMemoryLearner
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.model.model import Model
from trodden.readers import events_in, items_in
from trodden.streams.schemas.events import moment
from trodden.streams.schemas.items import Item


def test_a_pandas_frame_and_its_records_give_whole_embeddings():
    vectors = np.arange(4000, dtype=np.float32).reshape(2, -1) / 8
    published = pd.to_datetime(["2024-01-31 09:30", None])
    frame = pd.DataFrame({"item_id": ["a", "b"], "published": published, "embedding": [*vectors]})

    for items in items_in(frame, {}), parse_items(frame.to_dict("records")):
        assert [it.published for it in items] == [datetime(2024, 1, 31, 9, 30, tzinfo=UTC), None]
        assert np.array_equal([it.embedding for it in items], vectors)
    assert isinstance(frame["embedding"][0], np.ndarray)


def test_a_date_that_cannot_be_read_gets_a_warning():
    frame = pl.DataFrame({"item_id": ["a", "b"], "expires": ["2024-01-31", "soon"]})

    with pytest.warns(UserWarning, match="'soon' in line 2"):
        assert len(items_in(frame, {})) == 2


def test_a_slate_holds_only_what_is_there_at_its_time_and_is_still_full():
    model, noon = Recommender(), datetime(2024, 1, 31, 12, tzinfo=UTC)
    old = [{"item_id": f"old-{it}", "expires": noon} for it in range(60)]
    new = [{"item_id": f"new-{it}", "published": noon, "embedding": [it, 1]} for it in range(3)]
    model.upsert_items(old + new)
    for item in old:
        model.learn_one("v", item["item_id"], timestamp=noon.timestamp() - 60)

    for each in model, pickle.loads(pickle.dumps(model)):
        before = each.recommend("w", limit=99, timestamp=noon.timestamp() - 0.001)
        after = each.recommend("w", "old-0", timestamp=noon)
        assert {it.item_id for it in before} == {it["item_id"] for it in old}
        assert {it.item_id for it in after} == {it["item_id"] for it in new}


def test_learn_many_lets_an_item_arrive_on_its_date():
    model, start = Recommender(), 1706693400
    model.upsert_items([{"item_id": "about"}, {"item_id": "news", "published": start + GROUP}])
    views = [(start + row, f"v{row}", "about") for row in range(2 * GROUP)]

    model.learn_many(pl.DataFrame(views, ["timestamp", "visitor_id", "item_id"], orient="row"))

    assert arrivals_in(model._learner.model) == {"about": 0, "news": GROUP}


@pytest.fixture
def scene(shop_log, products):
    """A log, and a model whose catalogue has an item dated every 20 events."""
    items = [
        Item(it.item_id, it.title, it.categories, published=moment(shop_log[20 * n].time))
        for n, it in enumerate(products.values())
    ]
    items[200].in_stock = False
    rows = [(it.time, it.visitor_id, it.item_id) for it in shop_log[1000:6000]]
    frame = pl.DataFrame(rows, ["timestamp", "visitor_id", "item_id"], orient="row")
    learner, catalogue = InMemoryLearner(Model()), MemoryCatalogue()
    learner.model.apply(catalogue.upsert(items))
    return events_in(frame, items, (), {}, None), learner, catalogue


def arrivals_in(model):
    items = model.arrays()["items"]
    items = items[items["listed"]]
    return dict(zip(model.ids_of(items["key"]), items["arrived"].tolist(), strict=True))


def test_items_arrive_as_they_do_in_evaluate(scene):
    log, learner, catalogue = scene
    items, whole, evaluated = [*catalogue.items.values()], log.whole(), InMemoryLearner(Model())
    list(Dataset.of(whole.events, whole.encoded(), items, OntologyConfig()).run_all(evaluated))

    assert learn_log(log, learner, catalogue, Lock()) == 5000

    assert arrivals_in(learner.model) == arrivals_in(evaluated.model)
    assert len(set(arrivals_in(learner.model).values())) > 20
    assert learner.model.unavailable() == {items[200].item_id}


def test_a_model_that_has_learned_is_kept(scene):
    log, learner, catalogue = scene
    learner.apply([view("v", "unlisted", 1)])

    learn_log(log, learner, catalogue, Lock())

    assert "unlisted" in learner.model.item_ids.values()
    assert set(arrivals_in(learner.model).values()) == {0}


def test_an_interruption_loses_no_item(scene, monkeypatch):
    log, learner, catalogue = scene
    monkeypatch.setattr(learner, "apply", lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        learn_log(log, learner, catalogue, Lock())

    assert learner.model.listed() == 400
