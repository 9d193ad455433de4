import numpy as np

from tests.models.learning import MINUTE, view
from trodden.models.evaluation.experiments import encode_log
from trodden.models.evaluation.protocol import split_log
from trodden.models.recommend.hashing import keys_of


def split_of(events):
    return split_log(encode_log(events))


def test_reloads_count_once_and_sessions_end():
    split = split_of(
        [
            view("v", "a"),
            view("w", "a"),
            view("v", "a"),
            view("v", "b"),
            view("w", ""),
            view("w", "a"),
            view("v", "b", 31 * MINUTE),
        ]
    )
    assert split.views.tolist() == [0, 1, 3, 5, 6]
    assert split.previous.tolist() == [-1, -1, -1, 0, -1, -1, -1]


def test_the_last_fifth_of_views_is_scored_where_a_next_view_follows():
    split = split_of([view("v", f"item-{number}") for number in range(20)])
    assert split.scored.tolist() == [16, 17, 18]

    slates = keys_of(["item-17", "", "", "a", "b", "item-18", "item-18", "a", "b"]).reshape(3, 3)
    assert split.usefulness(slates) == 2 / 3


def test_with_nothing_to_score_there_is_no_usefulness():
    assert split_of([view("v", "a")]).usefulness(np.zeros((0, 3), int)) is None
