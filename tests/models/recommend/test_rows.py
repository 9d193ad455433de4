import numba
import numpy as np
import pytest

from trodden.models.recommend import rows

count = numba.njit(rows.count)


@pytest.fixture
def row():
    return np.zeros(1, rows.row_type(3))[0]


def test_recent_counts_halve_in_a_half_life(row):
    count(row, 7, 1.0, 0)
    count(row, 8, 1.0, int(rows.RECENT_HALF_LIFE))

    assert row["counts"].tolist() == [1, 1, 0]
    assert row["recent"].tolist() == [0.5, 1, 0]


def test_a_newcomer_replaces_the_weakest(row):
    for item in 1, 1, 2, 3, 3, 4:
        count(row, item, 1.0, 0)

    assert row["items"].tolist() == [1, 4, 3]
    assert row["total"] == 6


def test_counts_stay_bounded_and_keep_their_shares(row):
    for number in range(30_000):
        count(row, 1 + (number % 3 == 0), 1.0, 10**12 + number)

    assert row["total"] < 5000
    assert row["counts"][0] / row["total"] == pytest.approx(1 / 3, abs=0.01)
    assert np.isfinite(row["recent"]).all()
