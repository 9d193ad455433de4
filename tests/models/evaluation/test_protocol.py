import numpy as np

from tests.models.learning import MINUTE, view
from trodden.models.evaluation.protocol import set_exam
from trodden.models.recommend.event import encode
from trodden.models.recommend.keys import keys_of


def exam_of(events):
    return set_exam(encode(events, [ord(event.visitor_id) for event in events], {}))


def test_reloads_count_once_and_sessions_end():
    exam = exam_of(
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
    assert exam.views.tolist() == [0, 1, 3, 5, 6]
    assert exam.previous.tolist() == [-1, -1, -1, 0, -1, -1, -1]


def test_the_last_fifth_of_views_is_scored_where_a_next_view_follows():
    exam = exam_of([view("v", f"item-{number}") for number in range(20)])
    assert exam.scored.tolist() == [16, 17, 18]

    slates = keys_of(["item-17", "", "", "a", "b", "item-18", "item-18", "a", "b"]).reshape(3, 3)
    assert exam.usefulness(slates) == 2 / 3


def test_with_nothing_to_score_there_is_no_usefulness():
    assert exam_of([view("v", "a")]).usefulness(np.zeros((0, 3), int)) is None
