from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.learning import learned, record_of, view
from trodden.models.recommend.hashing import short_keys
from trodden.models.recommend.visitor.history import THETA_X
from trodden.models.recommend.visitor.record import HISTORY, INTERESTS


def test_the_state_vector_is_that_of_equation_5(shop_model, shop_features):
    path = ["tent-alder-1", "stove-cairn-1", "boots-alder-1", "tent-basalt-1"]
    learner, _ = learned([view("v", item) for item in path], shop_model)

    expected = Counter()
    for age, item in enumerate(reversed(path)):
        vector = shop_features[item].concepts
        for key, influence in zip(short_keys(vector).tolist(), vector.values(), strict=True):
            expected[key] += THETA_X**age * influence / len(path)
    visitor = record_of(learner, "v")
    x = dict(zip(visitor["concepts"].tolist(), visitor["interest"] / visitor["views"], strict=True))
    assert x == pytest.approx({**expected, 0: 0})


def test_a_long_session_keeps_its_latest_items_and_interests(shop_model, products):
    path = list(products)[::7]
    learner, _ = learned([view("v", item) for item in path], shop_model)

    visitor = record_of(learner, "v")
    assert shop_model.ids_of(visitor["history"]) == path[::-1][:HISTORY]
    assert short_keys([products[path[-1]].categories.lower()])[0] in visitor["concepts"]
    assert len(set(visitor["concepts"].tolist())) == INTERESTS


@given(order=st.permutations(range(5)))
def test_views_that_arrive_out_of_order_leave_the_same_state(shop_model, order):
    path = ["tent-alder-1", "stove-cairn-1", "boots-alder-1", "tent-basalt-1", "pump-gale-1"]
    events = [view("in order", item, 1000 + at) for at, item in enumerate(path)]
    events += [view("shuffled", path[at], 1000 + at) for at in order]
    learner, _ = learned(events, shop_model)

    right, shuffled = (record_of(learner, who) for who in ("in order", "shuffled"))
    x, other = (dict(zip(it["concepts"], it["interest"], strict=True)) for it in (right, shuffled))
    assert shop_model.ids_of(shuffled["history"][:5]) == path[::-1]
    assert other == pytest.approx(x, rel=1e-5)
