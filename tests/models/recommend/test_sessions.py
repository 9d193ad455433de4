import pytest

from tests.models.learning import MINUTE, learned, view
from trodden.models.recommend.visitor.record import EVENT_IDS
from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT, EventStatus


def results(events, field):
    return [value for step in learned(events)[1] for value in step.results[field].tolist()]


@pytest.mark.parametrize(
    ("between", "second", "continued"),
    [
        ([], view("v", "b", 1000 + SESSION_TIMEOUT), True),
        ([], view("v", "b", 1001 + SESSION_TIMEOUT), False),
        ([], view("v", "b", session_id="one"), True),
        ([], view("v", "b", session_id="two"), False),
        ([view("v", "")], view("v", "b"), False),
        ([view("v", "", session_id="one")], view("v", "b"), False),
        ([view("v", "", session_id="zero")], view("v", "b"), True),
    ],
)
def test_where_a_session_ends(between, second, continued):
    events = [view("v", "a", session_id="one"), *between, second]
    assert results(events, "continued")[-1] == continued


def test_a_reload_gets_the_same_slate_and_counts_nothing():
    _, [step] = learned([view("v", item) for item in "abcc"])

    assert step.results["slate"]["items"][3].tolist() == step.results["slate"]["items"][2].tolist()
    assert (step.results["transition"]["item"] != 0).tolist() == [True, True, True, False]


def test_an_id_is_applied_once_for_each_visitor():
    events = [
        view("v", "a", id="1"),
        view("v", "b"),
        view("v", "a", id="1"),
        view("w", "a", id="1"),
    ]
    assert results(events, "status") == [
        EventStatus.APPLIED,
        EventStatus.APPLIED,
        EventStatus.REPEAT,
        EventStatus.APPLIED,
    ]


def test_after_a_timeout_an_old_event_is_late():
    first = view("v", "a")
    events = [first, view("other", "a", 31 * MINUTE), first, view("v", "a", 32 * MINUTE)]
    assert results(events, "status")[2:] == [EventStatus.LATE, EventStatus.APPLIED]


def test_a_session_longer_than_the_remembered_ids_is_never_applied_twice():
    events = [view("v", f"item-{number % 9}", 1000 + number) for number in range(3 * EVENT_IDS)]
    statuses = results(events + events, "status")

    assert set(statuses[: len(events)]) == {EventStatus.APPLIED}
    assert EventStatus.APPLIED not in statuses[len(events) :]


def test_many_events_with_one_coarse_time_are_all_applied():
    events = [view("v", f"item-{number % 9}") for number in range(3 * EVENT_IDS)]
    assert set(results(events, "status")) == {EventStatus.APPLIED}
