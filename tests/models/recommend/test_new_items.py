import pytest

from benchmarks.simulation.loop import publish
from tests.models.learning import learned, record_of, view
from trodden.models.ontology.records import Listing
from trodden.models.recommend.serving.preview import preview
from trodden.models.recommend.signals import Signal


@pytest.fixture
def learner(shop_model, shop_log):
    return learned(shop_log[:10_000], shop_model)[0]


def signals_of(learner, item_id, on):
    learner.learn([view(who := f"probe-{len(learner.states)}", on, 2**41)])
    visitor = record_of(learner, who)
    candidates = learner.model.ids_of(visitor["candidates"])
    return visitor["signals"][:, candidates.index(item_id)] if item_id in candidates else None


@pytest.mark.parametrize(
    "item", [Listing("new", categories="Camping > Tent"), Listing("new", "Alder tent pegs")]
)
def test_an_item_with_no_view_is_recommended_by_its_shelf_or_its_words(learner, products, item):
    publish(learner.model, [item], products.values())

    views = [view("v", "tent-alder-1", id=str(number), live=True) for number in range(500)]
    slates = preview(learner.model, [None] * 500, views, [[]] * 500).slates

    assert learner.model.ids_of(slates["items"]).count("new") >= 5


def test_loading_the_catalogue_again_keeps_the_new_item_and_makes_no_other(learner, products):
    publish(learner.model, [Listing("new", categories="Camping > Tent")], products.values())
    publish(learner.model, products.values())

    assert signals_of(learner, "new", on="tent-alder-1")[Signal.NEWNESS]
    assert (
        record_of(learner, list(learner.states)[-1])["signals"][Signal.NEWNESS].nonzero()[0].size
        == 1
    )


def test_a_retitled_item_is_no_longer_found_by_its_old_words(learner, products):
    publish(learner.model, [Listing("new", "Alder tent pegs")], products.values())
    before = signals_of(learner, "new", on="tent-alder-1")
    publish(learner.model, [Listing("new", "Something else")], products.values())
    after = signals_of(learner, "new", on="tent-alder-1")

    assert before[Signal.SIMILARITY] > 140
    assert after is None or after[Signal.SIMILARITY] < 60


def test_a_new_item_is_judged_only_by_the_traffic_since_it_came(learner, products):
    publish(learner.model, [Listing("new")], products.values())
    paths = {"a": ["tent-alder-1", "new"], "b": ["tent-alder-1", "socks-jetty-2"]}
    learner.learn([view(who, item, 2**41) for who, path in paths.items() for item in path])

    new = signals_of(learner, "new", on="tent-alder-1")

    assert new[Signal.EVIDENCE] < 16
    assert new[Signal.NEXT_SHARE] > 150  # a half or more, where 1 in 200 would be 55
