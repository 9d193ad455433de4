from itertools import islice

import pytest

from tests.models.learning import learned
from trodden.models.evaluation.shop import Shop
from trodden.models.monitoring.trends import Trends, trends_in
from trodden.models.recommend.model.model import Model


def test_nothing_moves_until_tastes_do(shop_model):
    shop, steady = Shop(), Trends([], [])
    log = shop.log()
    assert trends_in(Model()) == (steady, steady)
    learner, _ = learned(list(islice(log, 40_000)), shop_model)
    assert trends_in(shop_model)[0] == steady

    shop.change_tastes("Cycling")
    learner.learn(later := list(islice(log, 12_000)))
    concepts, items = trends_in(shop_model)

    cycling = [shop.products[it.item_id].categories.startswith("Cycling") for it in later[4000:]]
    assert concepts.rising[0].name == "cycling"
    assert concepts.rising[0].lately == pytest.approx(sum(cycling) / len(cycling), abs=0.03)
    assert "camping" in [it.name for it in concepts.falling]
    assert shop.products[items.rising[0].name].categories.startswith("Cycling")
