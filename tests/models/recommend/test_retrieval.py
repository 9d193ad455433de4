import numpy as np

from tests.models.learning import compiled, learned, record_of, view
from trodden.models.recommend.event import request_at
from trodden.models.recommend.retrieval.pool import POOL, POOL_SIZE, place_of
from trodden.models.recommend.retrieval.sources import MOST_OFFERED
from trodden.models.recommend.serving.preview import baseline_items, preview
from trodden.models.recommend.serving.reasons import reasons_for
from trodden.models.recommend.serving.results import retrieved
from trodden.models.recommend.visitor.record import CANDIDATES


def test_the_pool_has_room_for_all_that_the_sources_offer():
    """Each of the last six items has full lists, and no two lists have an item in common."""
    paths = [
        [f"before {hub} {n}", f"hub {hub}", f"next {hub} {n}", f"later {hub} {n}"]
        for n in range(60)
        for hub in range(6)
    ]
    events = [view(f"v{at}", item) for at, path in enumerate(paths) for item in path]
    learner, _ = learned([*events, *(view("v", f"hub {hub}") for hub in range(6))])

    offered = len(retrieved(learner.model, learner.states["v"], request_at(0)))

    assert 6 * (48 + 24 + 24) - 40 < offered <= MOST_OFFERED < POOL_SIZE - CANDIDATES


def test_a_full_pool_leaves_further_items_out():
    [pool], places = np.zeros(1, POOL), np.zeros(5000, np.uint16)

    found = [compiled(place_of)(pool, places, item) for item in (*range(1, 5000), 5)]

    assert found == [*range(1, POOL_SIZE), *[0] * (5000 - POOL_SIZE), 5]


def test_the_holdout_is_served_what_monitoring_takes_for_item_to_item():
    paths = [("a", "often")] * 3 + [("a", "once"), ("a", "also once"), ("also once", "a")]
    paths += [("popular",)] * 9 + [("rare",)]
    events = [view(f"v{at}", item) for at, path in enumerate(paths) for item in path]
    learner, _ = learned([*events, view("v", "a")])

    served = baseline_items(learner.model, record_of(learner, "v"), 1000)

    assert served == ["often", "also once", "once", "popular", "rare"]
    for place, item in enumerate(served):
        next_view = learner.copy(learner.model.config).learn([view("v", item)])
        assert next_view.predictions.views["by_items"].tolist() == [place < 3]


def test_each_reason_is_given_only_where_it_is_true(shop_model):
    path = ["tent-alder-1", "pump-gale-1", "socks-jetty-2"]
    learned([view(f"v{number}", item) for number in range(3) for item in path], shop_model)
    [visitor] = preview(shop_model, [None], [view("v", path[0])], [["kayak-alder-1"]]).visitors

    assert reasons_for(shop_model, visitor, "pump-gale-1") == ["viewed next after this item"]
    assert reasons_for(shop_model, visitor, "socks-jetty-2") == [
        "viewed or bought soon after this item"
    ]
    assert "seen before by this visitor" in reasons_for(shop_model, visitor, "kayak-alder-1")
    assert "shares concepts with this item" in reasons_for(shop_model, visitor, "tent-delta-2")
    assert reasons_for(shop_model, visitor, "no candidate") == []
