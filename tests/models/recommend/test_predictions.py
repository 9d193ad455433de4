from collections import Counter, defaultdict

import numpy as np

from tests.models.learning import learned, view
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.event import Served
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.predictions import MOST_SURPRISE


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


def test_batches_make_no_difference(shop_log):
    assert recorded(shop_log[:3000], batch=7) == recorded(shop_log[:3000])
