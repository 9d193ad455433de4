from collections import Counter

import pytest

from models.recommend.filing import short_keys
from models.recommend.state import THETA_X
from models.recommend.visitor import HISTORY, INTERESTS
from tests.models.learning import learned, record_of, view


def test_the_state_vector_is_that_of_equation_5(shop_model, shop_filings):
    path = ["tent-alder-1", "stove-cairn-1", "boots-alder-1", "tent-basalt-1"]
    learner, _ = learned([view("v", item) for item in path], shop_model)

    expected = Counter()
    for age, item in enumerate(reversed(path)):
        vector = shop_filings.filings[item].concepts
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
