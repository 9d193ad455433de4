"""Orders and logins that come again, or in parts."""

from itertools import chain
from random import Random

import pytest

from tests.models.learning import (
    MINUTE,
    bought_by,
    cart,
    contents,
    learned,
    order,
    record_of,
    view,
    viewed_by,
)
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.record import BASKET_SIZE, GUESTS
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.models.recommend.visitor.storage import VisitorBatch

TENT, STOVE = "tent-alder-1", "stove-alder-1"

in_any_batches = pytest.mark.parametrize("batch", [1, 100])


def login(guest, time=1000):
    return view("user", "", time, feedback="login", anonymous_id=guest)


def counts_of(learner):
    """The site's orders, purchases and repurchases."""
    return learner.model.tables.totals[["orders", "purchases", "repurchases"]][0].tolist()


@in_any_batches
def test_an_older_order_that_is_sent_again_teaches_and_earns_nothing(batch):
    events = [view("v", "a"), order("v", "p", order_id="A"), order("v", "q", order_id="B")]
    once, _ = learned(events)

    learner, _ = learned([*events, order("v", "p", order_id="A")], batch=batch)

    assert counts_of(learner) == (2, 2, 0)
    assert record_of(learner, "v")[["orders", "earned"]].tolist() == (2, 20)
    assert contents(learner.model) == contents(once.model)


@in_any_batches
def test_a_guests_order_that_the_user_sends_again_counts_once(batch):
    events = [order("guest", "p", order_id="A"), login("guest"), order("user", "p", order_id="A")]

    learner, _ = learned(events, batch=batch)

    assert (counts_of(learner), record_of(learner, "user")["orders"]) == ((1, 1, 0), 1)


@in_any_batches
def test_a_late_purchase_that_comes_again_with_a_newer_time_is_learned(batch):
    learner, _ = learned([order("v", "z", 5 * MINUTE), view("w", "a", 99 * MINUTE)])
    late, again = (order("v", "pq", 100 * MINUTE, order_id="A", live=True) for _ in range(2))
    late.time = MINUTE
    batches = [[late], [again]] if batch == 1 else [[late, again]]

    statuses = [learner.apply(it)["status"].tolist() for it in batches]

    assert [*chain(*statuses)] == [EventStatus.LATE, EventStatus.APPLIED]
    assert (counts_of(learner), sorted(bought_by(learner, "v"))) == ((2, 3, 0), ["p", "q", "z"])


@in_any_batches
def test_a_login_that_is_dropped_as_a_repeat_brings_no_orders(batch):
    logs_in = login("guest")
    events = [logs_in, order("guest", "p", order_id="A"), logs_in, order("user", "p", order_id="A")]

    learner, _ = learned(events, batch=batch)

    assert (counts_of(learner), bought_by(learner, "user")) == ((2, 2, 0), ["p"])


def test_batches_make_no_difference_to_orders_in_parts_among_repeats_and_timeouts():
    random, events, time = Random(0), [], 1000
    for _ in range(600):
        time += random.choice([1000] * 9 + [20 * MINUTE])
        who, items = random.choice(["user", "v", "w"]), random.sample("abcdefgh", 2)
        bought = order(who, items, time, order_id=str(random.randrange(70)), live=True)
        bought.time -= random.choice([0, 0, 0, min(time - 1, 90 * MINUTE)])
        others = [view(who, items[0], time), cart(who, items[0], time), login("v", time)]
        events += [random.choice([bought] * 4 + others)] * random.choice([1, 1, 2])
    events[:0] = [view("first", it) for it in "abcdefgh"]  # or rows would go by the batches

    (alone, steps), (whole, [step]) = learned(events, batch=1), learned(events)
    (replica := Model()).apply(step.delta)

    assert step.results["status"].tolist() == [it.results["status"][0] for it in steps]
    assert VisitorBatch(whole.states).ledgers == VisitorBatch(alone.states).ledgers
    assert contents(whole.model) == contents(alone.model) == contents(replica)


@in_any_batches
def test_an_order_id_is_its_buyers_own_and_is_erased_with_them(batch):
    events = [order(who, "p", order_id="A") for who in "vw"]
    events += [view("v", "", feedback="erase"), order("v", "p", order_id="A")]

    learner, _ = learned(events, batch=batch)

    assert (counts_of(learner), bought_by(learner, "v")) == ((3, 3, 0), ["p"])


@in_any_batches
@pytest.mark.parametrize("second", ["q", "pq"])
@pytest.mark.parametrize(
    ("between", "orders"),
    [(cart("v", "z"), 1), (cart("v", "p"), 1), (view("v", ""), 1), (order("v", "z"), 2)],
    ids=["cart", "its own item into the cart", "end of the session", "another order"],
)
def test_an_orders_parts_are_one_order_whatever_comes_between(between, orders, second, batch):
    events = [order("v", "p", order_id="A"), between, order("v", second, order_id="A")]

    learner, steps = learned(events, batch=batch)

    assert counts_of(learner) == (orders, orders + 1, 0)
    assert (record_of(learner, "v")["orders"], bought_by(learner, "v")[0]) == (orders, "q")
    assert learner.model.tables.sales["counts"].sum() == 2  # p with q, and q with p
    replica = Model()
    for step in steps:
        replica.apply(step.delta)
    assert contents(replica) == contents(learner.model)


def test_a_long_order_goes_on_beside_a_full_cart():
    items = [f"item-{n}" for n in range(3 * BASKET_SIZE)]
    events = [order("v", items[:200], order_id="A"), *(cart("v", f"z{n}") for n in range(120))]

    learner, _ = learned([*events, order("v", items, order_id="A")])

    assert counts_of(learner)[1:] == (len(items), 0)


def test_an_order_that_goes_on_keeps_a_cart_that_has_room_for_it():
    items = [f"item-{n}" for n in range(100)]
    events = [order("v", items, order_id="A"), *(cart("v", it) for it in [*items, "z"])]

    learner, _ = learned([*events, order("v", [*items, "y"], order_id="A")])

    assert record_of(learner, "v")["basket_held"] == 102


@in_any_batches
def test_a_second_login_adds_only_what_the_guest_has_done_since(batch):
    events = [view("user", "old"), *(view("guest", it) for it in "abc"), order("guest", "a")]
    events += [login("guest"), view("tablet", "t", 2000), login("tablet", 2000)]
    events += [view("guest", "d", 3000), login("guest", 3000), login("tablet", 3000)]

    learner, _ = learned(events, batch=batch)

    assert record_of(learner, "user")[["views", "orders"]].tolist() == (6, 1)
    assert viewed_by(learner, "user") == [*"dtcba", "old"]
    assert record_of(learner, "user")["memory_held"] == 7
    assert record_of(learner, "guest")["views"] == 4


def test_a_second_login_repeats_no_interest_or_impression(shop_model):
    events = [view("guest", TENT, served=["a", "b"], live=True), login("guest")]
    events += [view("guest", STOVE, 2000, served=["c"], live=True), login("guest", 2000)]

    learner, _ = learned(events, shop_model)

    user, guest = record_of(learner, "user"), record_of(learner, "guest")
    assert user["impressions_held"] == guest["impressions_held"] == 3
    # The user's interest in the tent has not been decayed by the guest's later view.
    assert guest["interest"].sum() <= user["interest"].sum() <= guest["interest"].sum() / 0.9


def test_a_guest_who_has_begun_anew_is_added_whole():
    events = [view("guest", "a"), view("guest", "b"), login("guest")]
    events += [view("guest", "", feedback="erase"), view("guest", "c", MINUTE)]

    learner, _ = learned([*events, login("guest", MINUTE)])

    assert (record_of(learner, "user")["views"], viewed_by(learner, "user")) == (3, [*"cba"])


def test_the_latest_guests_are_known_again():
    guests = {f"guest-{n}": 1000 + n for n in range(GUESTS + 3)}
    events = [it for who, at in guests.items() for it in (view(who, who, at), login(who, at))]

    learner, _ = learned([*events, *(login(who, 2000) for who in list(guests)[3:])])

    assert record_of(learner, "user")["views"] == len(guests)
