"""Which views count as clicks, and what the click model learns from them."""

from random import Random

import pytest

from benchmarks.simulation.loop import publish
from tests.models.learning import learned, record_of, view
from trodden.models.learner import InMemoryLearner
from trodden.models.ontology.records import Listing
from trodden.models.recommend.event import Served
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import preview
from trodden.models.recommend.signals import Signal
from trodden.models.recommend.weights import CLICK_SLOT_START

TENT, STOVE, PUMP, BOOTS = (f"{it}-alder-1" for it in ("tent", "stove", "pump", "boots"))
SIX = [f"tent-{it}-1" for it in ("basalt", "cairn", "delta", "ember", "fjord")] + [STOVE]


def page(item_id, slate=(), time=1000, reports=True, **fields):
    """A view and the slate that it was served. With no item, it is a home page."""
    served, feedback = Served(slate, reports_clicks=reports), "" if item_id else "served_slate"
    return view("v", item_id, time, served=served, feedback=feedback, live=True, **fields)


def clicks(events, model, batch=4000):
    steps = learned(events, model, batch)[1]
    return sum(int(step.results["clicked"].sum()) for step in steps)


@pytest.mark.parametrize("batch", [1, 4000])
@pytest.mark.parametrize(
    ("before", "slot"),
    [
        pytest.param([page(TENT, [STOVE], id="a"), page(TENT, [PUMP])], 0, id="first widget"),
        pytest.param([page(TENT, [PUMP]), page(TENT, [BOOTS, STOVE], id="a")], 1, id="second"),
        pytest.param([page(TENT, [PUMP], id="a"), page(TENT, [STOVE], id="a")], 0, id="one id"),
        pytest.param([page(TENT, [STOVE], id="a"), page(PUMP), page(TENT)], 0, id="after Back"),
        pytest.param(
            [page(TENT, [PUMP, STOVE], id="a"), page(PUMP, [BOOTS], slate_id="a")], 1, id="tab"
        ),
        pytest.param([page("", [PUMP, BOOTS, STOVE], id="a")], 2, id="home page"),
        pytest.param([page(TENT, SIX, id="a")], 5, id="slot six"),
        pytest.param([page(TENT, [STOVE], id="a"), view("v", "")], 0, id="next session"),
    ],
)
def test_a_click_is_credited_once_to_its_slate_and_slot(shop_model, before, slot, batch):
    learner, _ = learned(before, shop_model, batch)
    weight = shop_model.tables.weights[CLICK_SLOT_START + slot]

    found = learner.learn([page(STOVE, slate_id="a"), page(STOVE, slate_id="a")]).results

    assert found["clicked"].tolist() == found["followed"].tolist() == [True, False]
    assert shop_model.tables.weights[CLICK_SLOT_START + slot] > weight


def test_a_click_must_name_a_slate_that_held_the_item(shop_model):
    events = [page(TENT, [STOVE], id="a"), page(TENT, [PUMP], id="b"), page(STOVE, slate_id="b")]
    assert clicks(events, shop_model) == 0


@pytest.mark.parametrize(("reports", "counted"), [(True, 0), (False, 1)])
def test_back_is_a_click_only_on_a_site_that_reports_none(shop_model, reports, counted):
    events = [page(TENT), page(STOVE, [TENT], reports=reports), page(TENT)]
    assert clicks(events, shop_model) == counted


def test_a_site_that_names_a_slate_once_is_taken_to_report_its_clicks(shop_model):
    first = [page(PUMP, [TENT], id="a", reports=False), page(TENT, slate_id="a")]
    back = [page(STOVE, [TENT], reports=False), page(TENT)]
    assert clicks(first + back, shop_model) == 1


@pytest.mark.parametrize(("reports", "slate_id"), [(True, "a"), (False, "")])
def test_a_served_view_that_was_overtaken_takes_its_place_and_its_click(
    shop_model, reports, slate_id
):
    late = page(TENT, [BOOTS, STOVE], 2000, reports, id="a")
    events = [page(PUMP), page(STOVE, [PUMP], 3000, reports, slate_id=slate_id), late]

    learner, [step] = learned(events, shop_model)

    assert shop_model.ids_of(record_of(learner, "v")["history"][:3]) == [STOVE, TENT, PUMP]
    assert step.results["clicked"].tolist() == [False, False, True]
    assert step.results["served"].tolist()[1:] == [True, True]


def test_a_click_may_overtake_a_home_page(shop_model):
    assert clicks([page(STOVE, slate_id="a"), page("", [STOVE], id="a")], shop_model) == 1


def test_a_throttled_click_teaches_nothing(shop_model):
    learner, _ = learned([page(TENT, [STOVE], id="a")], shop_model)
    weights = shop_model.tables.weights.copy()
    learner.learn([page(STOVE, slate_id="a", throttled=True)])
    assert (shop_model.tables.weights == weights).all()


def slate_after(model, path, view_id="probe"):
    [slate] = preview(model, [None], [view("v", path[-1], id=view_id, live=True)], [path]).slates
    return model.ids_of(slate["items"])


def visit_often(model, paths, clicks_on):
    """Each visit ends on a page whose slate is clicked where `clicks_on` says."""
    learner = InMemoryLearner(model)
    for number, path in enumerate(paths):
        who, slate = f"v{number}", slate_after(model, path, str(number))
        Random(number).shuffle(slate)
        events = [view(who, it, live=True) for it in path]
        events[-1].served = Served(slate, reports_clicks=True)
        clicked = [it for it in slate if clicks_on(path, it)][:1]
        events += [view(who, it, live=True, slate_id=events[-1].id) for it in clicked]
        learner.apply([*events, view(who, "", live=True)])


@pytest.mark.parametrize("reminders", [False, True])
def test_the_page_before_is_offered_only_where_reminders_are_clicked(reminders):
    random, items = Random(0), [f"item-{number}" for number in range(6)]
    paths = [random.sample(items, 2) for _ in range(900)]
    turning_back = [view(f"w{n}", it) for n, (a, b) in enumerate(paths) for it in (a, b, a)]
    turning_back += [view(f"x{n}", it) for n, path in enumerate(paths[:200]) for it in path + items]
    model = learned(turning_back)[0].model
    assert [slate_after(model, path)[0] == path[0] for path in paths[:20]].count(True) <= 2

    def clicks_on(path, item):
        return item == path[0] if reminders else item not in path and random.random() < 0.2

    visit_often(model, paths, clicks_on)

    offered = [path[0] in slate_after(model, path) for path in paths[:20]]
    assert offered == [reminders] * 20


def test_an_item_that_a_visitor_has_passed_over_gives_way(shop_model):
    first = slate_after(shop_model, [TENT])
    learner, _ = learned([page(TENT, first), page(PUMP), page(TENT, first), page(PUMP)], shop_model)

    found = preview(shop_model, [learner.states["v"]], [view("v", TENT, live=True)], [[]])

    [visitor], candidates = found.visitors, shop_model.ids_of(found.visitors["candidates"])
    assert visitor["signals"][Signal.PASSED_OVER, candidates.index(first[0])] == 128
    assert first[0] not in shop_model.ids_of(visitor["slate"]["items"])


@pytest.mark.parametrize("wanted", [False, True])
def test_a_slate_has_no_near_copies_unless_clicks_say_so(wanted):
    names = [f"{cloth} {cut}" for cloth in ("Linen", "Wool", "Silk") for cut in ("shirt", "scarf")]
    colours = "Red", "Blue", "Green"
    items = [Listing(f"{it} {c}", f"{it} - {c}", "Clothes") for it in names for c in colours]
    publish(model := Model(), items)

    def is_copy(path, item_id):
        return item_id.split()[:2] == path[-1].split()[:2]

    def copies():
        return [is_copy([it.item_id], slate_after(model, [it.item_id])[0]) for it in items]

    assert not any(copies())
    slates = [slate_after(model, [it.item_id]) for it in items]
    assert all(len({tuple(it.split()[:2]) for it in slate}) == 3 for slate in slates)
    visit_often(model, [[it.item_id] for it in items] * 200, lambda *it: is_copy(*it) == wanted)
    assert copies() == [wanted] * len(items)
