import numpy as np
import pytest

from tests.models.learning import MINUTE, view
from trodden.models.evaluation.experiments import encode_log
from trodden.models.evaluation.protocol import split_log
from trodden.models.evaluation.scores import Outcomes, score, slices_of
from trodden.models.evaluation.view_log import view_log_of


def ranked_at(ranks):
    return Outcomes(np.array(ranks, np.uint8), np.zeros((len(ranks), 3), int), np.array(ranks) > 0)


def unseen(views):
    return {"unseen_next": np.ones(views, bool)}


def width(interval):
    return interval[1] - interval[0]


def test_the_figures_of_a_small_case():
    ranks, slates = np.array([1, 3, 4, 0], np.uint8), np.array([[7, 8, 0]] * 3 + [[7, 9, 0]])
    outcome = Outcomes(ranks, slates, unseen_hits=np.array([False, True, True, False]))
    slices = {"unseen_next": np.array([False, True, True, True]), "none": np.zeros(4, bool)}

    found = score({"a": outcome}, np.arange(4), slices, items=10)["a"]

    assert (found.usefulness, found.coverage) == (0.5, 0.3)
    assert found.mrr_at_20 == pytest.approx((1 + 1 / 3 + 1 / 4) / 4)
    assert found.slices == {"unseen_next": 1 / 3, "none": None}
    assert found.unseen == 2 / 3


@pytest.mark.parametrize("sessions", [1000, 10_000])
def test_an_interval_is_as_wide_as_the_number_of_sessions_makes_it(sessions):
    hits = np.random.default_rng(0).integers(2, size=sessions).repeat(5)
    views = np.arange(sessions).repeat(5)
    found = score({"a": ranked_at(hits)}, views, unseen(len(views)), 1)["a"]
    assert width(found.interval) == pytest.approx(2 * 1.96 * 0.5 / sessions**0.5, rel=0.1)


def test_the_lead_is_paired():
    hits = np.arange(1000) % 2
    outcomes = {"a": ranked_at(hits), "b": ranked_at([0] * 20 + [*hits[20:]])}
    scores = score(outcomes, np.arange(1000), unseen(1000), 1)
    assert 0 < scores["b"].behind[0] < 0.01 < scores["b"].behind[1] < 0.02
    assert scores["b"].unseen_behind == scores["b"].behind


def test_slices():
    events = [view("v", item) for item in "ababababab"]
    events += [view("v", item, 40 * MINUTE) for item in "cac"]
    encoded = encode_log(events)
    log = view_log_of(encoded, split_log(encoded), [])

    slices = slices_of(log, encoded["visitor"], np.array([0, 8, 10, 11]))

    assert {name: chosen.astype(int).tolist() for name, chosen in slices.items()} == {
        "new_items": [1, 1, 0, 1],
        "first_view": [1, 0, 1, 0],
        "returning": [0, 0, 1, 1],
        "unseen_next": [1, 0, 1, 0],
    }
