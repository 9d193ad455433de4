import pytest

from tests.models.learning import MINUTE, contents, learned, view
from trodden.models.recommend.serving.preview import preview

PATH = ["tent-alder-1", "stove-alder-1", "boots-alder-1", "tent-alder-1", "pump-alder-1"]


@pytest.fixture
def states(shop_model, shop_log):
    """The visitor's stored state after each number of the path's views, and the time."""
    now = shop_log[5000].time
    learner, _ = learned(shop_log[:5000], shop_model)
    found = [None]
    for item in PATH:
        learner.learn([view("v", item, now)])
        found.append(learner.states["v"])
    return found, now


def test_recent_items_make_up_for_a_state_that_lags(shop_model, states):
    stored, now = states
    views = [view("v", PATH[-1], now, id="last")] * len(stored)

    slates = preview(shop_model, stored, views, [PATH[:-1]] * len(stored)).slates
    [unaware] = preview(shop_model, [None], views[:1], [[]]).slates

    assert slates["scores"].tolist() == [slates["scores"][-2].tolist()] * len(stored)
    assert slates["scores"][0].tolist() != unaware["scores"].tolist()


def test_it_changes_nothing_even_for_an_unknown_item(shop_model, states):
    before = contents(shop_model)

    [slate] = preview(shop_model, [None], [view("new", "unheard-of")], [["also-unknown"]]).slates

    assert "" not in shop_model.ids_of(slate["items"])
    assert contents(shop_model) == before


def test_a_view_that_has_been_applied_gets_its_slate_again(shop_model):
    event = view("v", PATH[0], served=PATH[1:3])
    learner, _ = learned([event], shop_model)

    [slate] = preview(
        shop_model, [learner.states["v"]], [view("v", PATH[0], id=event.id)], [[]]
    ).slates

    assert shop_model.ids_of(slate["items"]) == [*PATH[1:3], ""]


def test_recent_items_of_an_earlier_visit_are_not_taken_for_new_ones(shop_model, products):
    path, later = list(products)[:15], 40 * MINUTE
    events = [*(view("v", item) for item in path), view("other", "a", later)]
    learner, _ = learned(events, shop_model)

    found = preview(shop_model, [learner.states["v"]], [view("v", PATH[1], later)], [path])

    assert found.visitors[["depth", "views"]].tolist() == [(1, 16)]
