import numba
import numpy as np
import pytest

from trodden.models.recommend.retrieval import neighbours
from trodden.models.recommend.tables import neighbour_list

count = numba.njit(neighbours.count)


@pytest.fixture
def counted():
    return np.zeros(1, neighbour_list(3))[0]


def test_recent_counts_halve_in_a_half_life(counted):
    count(counted, 7, 1.0, 0)
    count(counted, 8, 1.0, int(neighbours.RECENT_HALF_LIFE))

    assert counted["counts"].tolist() == [1, 1, 0]
    assert counted["recent"].tolist() == [0.5, 1, 0]


def test_a_new_item_replaces_the_weakest(counted):
    for item in 1, 1, 2, 3, 3, 4:
        count(counted, item, 1.0, 0)

    assert counted["items"].tolist() == [1, 4, 3]
    assert counted["total"] == 6


def test_counts_stay_bounded_and_keep_their_shares(counted):
    for number in range(30_000):
        count(counted, 1 + (number % 3 == 0), 1.0, 10**12 + number)

    assert counted["total"] < 5000
    assert counted["counts"][0] / counted["total"] == pytest.approx(1 / 3, abs=0.01)
    assert np.isfinite(counted["recent"]).all()
