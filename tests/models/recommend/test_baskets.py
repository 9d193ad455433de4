from itertools import permutations
from random import Random

import numpy as np
import pytest

from tests.models.learning import (
    MINUTE,
    asked,
    bought_by,
    cart,
    contents,
    learned,
    order,
    record_of,
    slate,
    view,
)
from trodden.models.pipeline import VisitorInput, process_batch
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.event import Strategy
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.ids import rows_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import not_wanted_again
from trodden.models.recommend.serving.reasons import reasons_for
from trodden.models.recommend.visitor.record import MEMORY
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.models.times import DAY

TENT, BAG, STOVE, PUMP = "tent-alder-1", "sleeping-bag-gale-2", "stove-heath-2", "pump-jetty-2"


def sales_of(model, item_id):
    """Its purchases, and what it was bought with."""
    [row] = rows_of(model.tables.item_index, keys_of([item_id]))
    sales = model.tables.sales[model.tables.items["sales"][row]]
    others = model.ids_of(model.tables.items["key"][sales["items"]])
    return sales["purchases"], {it: n for it, n in zip(others, sales["counts"], strict=True) if it}


def random_orders(products, number):
    random, ids = Random(0), list(products)
    return [
        order(
            f"v{random.randrange(40)}", random.sample(ids, random.randint(1, 9)), 1 + n * DAY // 9
        )
        for n in range(number)
    ]


def test_a_pair_counts_for_less_in_a_larger_order():
    learner, _ = learned([order("v", "ab"), order("w", "abcde")])

    assert sales_of(learner.model, "a") == (2, {"b": 1.5, "c": 0.5, "d": 0.5, "e": 0.5})


def test_an_order_whose_lines_come_apart_and_again_counts_once():
    events = [order("v", it, order_id="1") for it in ("a", "b", "ab", "a")]
    events += [order("v", "ab", 1000 + 60 * MINUTE, order_id="1")]

    learner, _ = learned(events)

    assert sales_of(learner.model, "a") == (1, {"b": 1})
    assert sales_of(learner.model, "b") == (1, {"a": 1})
    assert learner.model.tables.totals["orders"] == record_of(learner, "v")["orders"] == 1


def test_an_order_of_any_length_is_counted_whole():
    items = [f"item-{n}" for n in range(500)]

    learner, _ = learned([order("v", items[:100], order_id="1"), order("v", items, order_id="1")])

    assert learner.model.tables.sales["purchases"][1:501].min() >= 1
    assert len(bought_by(learner, "v")) == MEMORY


def test_carts_alone_teach_what_goes_together():
    events = [cart(f"v{n}", it) for n in range(5) for it in "ab"] + [cart("w", "c")] * 9

    learner, _ = learned(events)

    assert slate(learner, Strategy.TOGETHER, items=["a"])[0] == "b"
    assert bought_by(learner, "v0") == []


def test_a_throttled_order_is_remembered_and_teaches_nothing(shop_model):
    before = contents(shop_model)

    learner, _ = learned([order("v", [TENT, BAG, "unknown"], throttled=True)], shop_model)

    assert {TENT, BAG} < set(bought_by(learner, "v"))
    assert contents(shop_model) == before


def test_a_shop_with_only_orders_is_served_in_every_placement(shop_model):
    events = [order(f"v{n}", [TENT, BAG] if n % 3 else [PUMP]) for n in range(60)]
    learner, _ = learned([*events, order("ada", [TENT])], shop_model)

    found = asked(learner, Strategy.TOGETHER, item_id=TENT)
    assert shop_model.ids_of(found.slates["items"])[0] == BAG
    assert "bought together" in reasons_for(shop_model, found.visitors[0], BAG)
    assert slate(learner, Strategy.FOR_YOU, "ada")[0] == BAG
    assert slate(learner, Strategy.NEXT, "ada")[0] == BAG
    assert BAG in shop_model.ids_of(asked(learner, Strategy.NEXT, item_id=TENT).candidates(0))
    assert set(slate(learner, Strategy.NEXT)) == {TENT, BAG, PUMP}
    assert slate(learner, Strategy.TRENDING) == [TENT, BAG, PUMP]


def test_with_no_views_next_has_what_is_bought_with_the_item_before_best_sellers():
    events = [order(f"v{n}", ["milk", "bread", "eggs"]) for n in range(50)]
    learner, _ = learned([*events, *(order(f"w{n}", ["torch", "battery"]) for n in range(5))])

    assert slate(learner, Strategy.NEXT, item_id="torch")[0] == "battery"


def test_a_cart_is_completed_as_a_whole_and_in_any_order():
    recipes = ["flour", "egg", "sugar"], ["flour", "yeast", "salt"], ["egg", "bacon", "beans"]
    learner, _ = learned([order(f"v{n}", recipes[n % 3]) for n in range(90)])

    assert slate(learner, Strategy.TOGETHER, items=["egg", "flour"])[0] == "sugar"
    carts = permutations(["egg", "flour", "beans"])
    ranked = {asked(learner, Strategy.TOGETHER, items=it).ranked.tobytes() for it in carts}
    assert len(ranked) == 1


def test_with_no_orders_a_tent_is_completed_by_other_camping_gear(shop_model, products):
    found = slate(learned([], shop_model)[0], Strategy.TOGETHER, item_id=TENT)

    categories = [products[it].categories for it in found]
    assert [it.startswith("Camping") and it != "Camping > Tent" for it in categories] == [True] * 3


@pytest.mark.parametrize("in_pairs", [False, True])
def test_a_second_of_a_kind_is_offered_only_where_orders_have_two(shop_model, in_pairs):
    events = [view(f"v{n}", it) for n in range(30) for it in (TENT, "tent-gale-2")]
    events += [order(f"w{n}", [TENT, "tent-gale-2" if in_pairs else BAG]) for n in range(30)]
    learner, _ = learned(events, shop_model)

    assert ("tent-gale-2" in slate(learner, Strategy.TOGETHER, item_id=TENT)) == in_pairs


def test_together_follows_views_to_another_category_unless_the_cart_has_that(shop_model):
    events = [view(f"v{n}", it) for n in range(30) for it in (TENT, STOVE)]
    events += [order(f"w{n}", [TENT, BAG]) for n in range(30)]
    learner, _ = learned([*events, cart("ada", "stove-alder-1")], shop_model)

    assert set(slate(learner, Strategy.TOGETHER, item_id=TENT)[:2]) == {BAG, STOVE}
    assert STOVE not in slate(learner, Strategy.TOGETHER, "ada", item_id=TENT)


def test_it_learns_that_two_best_sellers_are_never_bought_together():
    random, events = Random(0), []
    for number in range(1500):
        extras = random.sample(["chips", "salsa", "ice", "cups", "nuts", "dip"], 2)
        events.append(order(f"v{number}", [random.choice(["cola", "pepsi"]), *extras]))
    learner, _ = learned(events)

    assert "pepsi" not in slate(learner, Strategy.TOGETHER, items=["cola", "chips", "ice"])


def test_milk_is_offered_again_from_the_next_day_and_a_tent_is_not():
    events = [order(f"v{n}", ["milk", "tent"]) for n in range(30)]
    events += [order(f"v{n}", ["milk"], day * DAY) for day in (7, 14) for n in range(30)]
    learner, _ = learned([*events, order("w", ["bread"], 14 * DAY)])
    visitor = record_of(learner, "v0")

    assert set(not_wanted_again(learner.model, visitor, 14 * DAY + 1)) == {"milk", "tent"}
    assert not_wanted_again(learner.model, visitor, 15 * DAY) == ["tent"]
    assert slate(learner, Strategy.FOR_YOU, "v0", time=21 * DAY) == ["milk", "bread"]


def test_a_new_item_is_bought_again_if_its_category_is(shop_model):
    events = [order(f"v{n}", [TENT, "socks-alder-1"]) for n in range(30)]
    events += [order(f"v{n}", ["socks-alder-1"], 7 * DAY) for n in range(30)]
    events += [order("ada", ["socks-gale-2", "tent-gale-2"], 7 * DAY)]
    learner, _ = learned(events, shop_model)

    assert not_wanted_again(shop_model, record_of(learner, "ada"), 9 * DAY) == ["tent-gale-2"]


def test_a_full_memory_keeps_what_is_bought_often():
    events = [order("v", ["milk"], day * DAY) for day in range(1, 9)]
    events += [order("v", [f"{day}-{n}" for n in range(20)], day * DAY) for day in range(9, 40)]

    assert {"milk", "39-0"} & set(bought_by(learned(events)[0], "v")) == {"milk", "39-0"}
    assert "9-0" not in bought_by(learned(events)[0], "v")


def test_replicas_and_batch_sizes_agree_on_views_and_orders(shop_model, products):
    random, events = Random(1), []
    for it in random_orders(products, 150):
        events += [view(it.visitor_id, random.choice(it.items), it.time)]
        events += [cart(it.visitor_id, it.items[0], it.time), it][random.randrange(2) :]
    replica, other = (shop_model.copy(LearnerConfig()) for _ in range(2))

    _, steps = learned(events, shop_model, batch=70)
    learned(events, other, batch=7)
    for step in steps:
        replica.apply(step.delta)

    assert contents(replica) == contents(shop_model) == contents(other)
    assert contents(shop_model.copy(LearnerConfig())) == contents(shop_model)


def test_sales_and_trends_outlast_the_reclaiming_of_other_items(shop_model, products):
    events = [order("v", list(products)[100:300]), order("w", [TENT, BAG, "boots-alder-1"])]
    learner, _ = learned([*events, order("x", [TENT, BAG]), order("y", [TENT])], shop_model)
    kept = TENT, BAG

    shop_model.apply(ModelDelta(deleted=[it for it in products if it not in kept]))
    shop_model.apply(ModelDelta(deleted=["boots-alder-1"]))

    assert len(shop_model.item_ids) < 300
    assert sales_of(shop_model, TENT)[1][BAG] == pytest.approx(1 + 0.5**0.5)
    assert slate(learner, Strategy.TRENDING) == [TENT, BAG]


def test_orders_may_be_replayed_after_the_views_of_their_time():
    views = [view("v", "a", day * DAY + at) for day in range(1, 20) for at in (0, 9 * MINUTE)]
    orders = [order("v", "ab", day * DAY + MINUTE) for day in range(1, 20)]
    refund = view("v", "", 5 * DAY + MINUTE, feedback="refund", order=orders[4].order)
    learner, _ = learned([*views, view("w", "a", 99 * DAY)])

    def statuses(events):
        return set(learner.apply([*events, view("w", "a", 99 * DAY)])["status"][:-1].tolist())

    assert [statuses(orders), statuses([refund])] == [{EventStatus.APPLIED}] * 2
    assert statuses(orders) == statuses([refund]) == statuses(views) == {EventStatus.LATE}


@pytest.mark.parametrize(("by_value", "rewards"), [(False, [10] * 4), (True, [10, 10, 30, 5])])
def test_an_order_earns_by_its_value_over_the_mean_of_its_currency(by_value, rewards):
    sums = [(1_000_000, "EUR"), (160_000_000, "JPY"), (3_000_000, "EUR"), (80_000_000, "JPY")]
    events = []
    for number, (value, currency) in enumerate(sums):
        placed = {"value": value, "currency": currency, "order_id": "1"}
        events += [view(f"v{number}", "a"), *(order(f"v{number}", "a", **placed) for _ in "12")]

    learner, _ = learned(events, Model(LearnerConfig(by_value=by_value)))

    earned = [record_of(learner, f"v{number}")["earned"] for number in range(4)]
    np.testing.assert_allclose(earned, rewards, rtol=1e-4)


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_the_mean_order_is_right_from_the_first_with_any_number_of_workers(workers):
    config, placed = LearnerConfig(by_value=True), {"value": 1_000_000, "currency": "EUR"}
    shared = Model(config)
    for who in "uv"[:workers]:  # each sees a first order before it hears of the other's
        events, visitors = [order(who, "a", **placed)], {who: VisitorInput(None, 0)}
        shared.apply(process_batch(Model(config), visitors, events, 1 / workers).delta)

    learner, _ = learned([view("w", "a"), order("w", "a", **placed)], shared)

    assert record_of(learner, "w")["earned"] == pytest.approx(10, rel=1e-3)
