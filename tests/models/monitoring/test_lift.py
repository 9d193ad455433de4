import numpy as np
import pytest

from trodden.models.monitoring.lift import GROUPS, lift_of


@pytest.mark.parametrize("truth", [0, 0.2])
def test_the_interval_holds_the_true_lift_nineteen_times_in_twenty(truth):
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        views = random.geometric(0.05, (2, GROUPS, 30))  # visitors differ in length and in taste
        tastes = random.uniform(0, 0.4, views.shape) * np.array([1 + truth, 1])[:, None, None]
        low, high = lift_of(random.binomial(views, tastes).sum(axis=2), views.sum(axis=2)).interval
        held.append(low < truth < high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.02)


def test_a_few_cases_give_rates_but_no_lift():
    found = lift_of(np.eye(2, GROUPS), np.ones((2, GROUPS)))
    assert (found.live, found.lift, found.interval) == (1 / GROUPS, None, None)
