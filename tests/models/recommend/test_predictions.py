from collections import Counter, defaultdict

import numpy as np
import pytest

from benchmarks.simulation.loop import publish
from tests.models.learning import learned, view
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.ontology.records import Listing
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.event import Served
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.predictions import MOST_SURPRISE
from trodden.streams.schemas.events import moment


def recorded(events, model=None, batch=4000):
    return PredictionRecords.joined([it.predictions for it in learned(events, model, batch)[1]])


def test_a_view_is_about_its_shelf_and_department_or_else_its_item(shop_model):
    seen = recorded([view("v", "tent-alder-1"), view("v", "unlisted", 2000)], shop_model)
    themes = [[seen.names[key] for key in row if key] for row in seen.views["themes"].tolist()]
    assert themes == [["camping > tent", "camping"], ["unlisted"]]
    assert seen.views["time"].tolist() == [1000, 2000]


def test_a_reload_a_repeat_and_a_crawler_are_not_seen():
    first = view("v", "a")
    loop = [view("v", item, 3000 + at) for at, item in enumerate("ba" * 50)]
    assert len(recorded([first, first, view("v", "a", 2000), *loop]).views) == 5


def test_a_slate_is_shown_only_if_it_was_served_live_and_seen():
    def second_view(served, config=LearnerConfig(), **live):
        events = [
            view("v", "a", served=served, **live),
            view("v", "b", 2000, served=served, **live),
        ]
        prediction = recorded(events, Model(config)).views[1]
        return tuple(prediction[["followed", "shown", "held_out"]])

    assert second_view(Served(["b"]), live=True) == (True, True, False)
    assert second_view(Served(["c"], held_out=True), live=True) == (False, True, True)
    assert second_view(Served(["b"], shown=False), live=True) == (True, False, False)
    assert not second_view(None, live=True)[1]
    assert not second_view(None, LearnerConfig(shadow=True), live=True)[1]
    assert not second_view(None)[1]


def test_the_usual_next_view_is_no_surprise_and_an_unheard_of_one_is_the_most():
    paths = [("a", "b")] * 200 + [("a", "z")]
    events = [
        view(f"v{n}", it, 10 * n + at) for n, path in enumerate(paths) for at, it in enumerate(path)
    ]
    *_, usual, _, odd = recorded(events).views["surprise"]
    assert usual < 0.2
    assert odd == MOST_SURPRISE


def test_item_to_item_is_marked_as_plain_counts_of_the_past_would_be(shop_model, shop_log):
    following, last, hits = defaultdict(Counter), {}, []
    for event in shop_log[:30_000]:
        if (before := last.get(event.visitor_id)) not in (None, event.item_id):
            hits.append(event.item_id in dict(following[before].most_common(3)))
            following[before][event.item_id] += 1
        last[event.visitor_id] = event.item_id

    views = recorded(shop_log[:30_000], shop_model).views
    views = views[views["continued"]]
    assert abs(views["by_items"].mean() - np.mean(hits)) < 0.01
    assert 0.15 < views["by_category"].mean() < views["by_items"].mean() < views["followed"].mean()


@pytest.mark.parametrize(
    ("dates", "change"),
    [
        ({}, {"out_of_stock": ["b"]}),
        ({}, {"blocked": {"b": True}}),
        ({"expires": moment(1)}, {}),
        ({"published": moment(10**9)}, {}),
    ],
)
def test_the_baselines_offer_another_item_in_place_of_one_that_no_slate_may_hold(dates, change):
    model = Model()
    publish(
        model, [Listing(it, categories="Shelf", **(dates if it == "b" else {})) for it in "abcdef"]
    )
    model.apply(ModelDelta(**change))
    paths = [f"a{it}" for it in "bbbbbccccdddeef"]
    learner, _ = learned([view(f"v{n}", it) for n, path in enumerate(paths) for it in path], model)

    def foreseen(item):
        step = learner.copy(model.config).learn([view("new", "a"), view("new", item, 2000)])
        return tuple(step.predictions.views[1][["by_items", "by_category"]])

    assert list(map(foreseen, "bef")) == [(False, False), (True, True), (False, False)]


def test_batches_make_no_difference(shop_log):
    assert recorded(shop_log[:3000], batch=7) == recorded(shop_log[:3000])
