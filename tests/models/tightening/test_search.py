import pytest

from tests.models.learning import MINUTE, learned, record_of, view
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.models.tightening.search import LONGEST_PATH, Move

SUGGEST = Move("query", 100, 10, "suggest", suggested=("colour", "size"))
EXECUTE = Move("query", 30, 5)
ACCEPT = Move("accept", 12, 3, feature="colour")
REJECT, MODIFY, CART, LEAVE = map(Move, ("reject", "modify", "add_to_cart", "leave"))


def searching(*moves, **fields):
    return [view("v", "", search=move, **fields) for move in moves]


def trails_of(events, batch=1):
    return [trail for step in learned(events, batch=batch)[1] for _, trail in step.trails]


@pytest.mark.parametrize("batch", [1, 100])
def test_a_session_is_logged_when_it_ends_and_views_do_not_disturb_it(batch):
    events = [*searching(SUGGEST, ACCEPT), view("v", "a"), *searching(MODIFY, EXECUTE, CART)]

    [trail] = trails_of(events, batch)

    assert (trail.path, trail.counts) == ("SamEc", [100, 100, 12, 30, 30])


def test_features_count_as_declined_only_when_none_is_taken():
    [trail] = trails_of(searching(SUGGEST, ACCEPT, SUGGEST, REJECT, SUGGEST, SUGGEST, LEAVE))
    assert (trail.accepted, trail.declined) == (["colour"], ["colour", "size"] * 2)


@pytest.mark.parametrize(
    ("moves", "paths"),
    [
        ([SUGGEST, SUGGEST, REJECT, EXECUTE, LEAVE], ["StSrmEl"]),
        ([EXECUTE, CART, EXECUTE, MODIFY, LEAVE], ["Ec", "Eml"]),
        ([Move("query", 3, 1), Move("query", 50, 50), CART], ["XmXc"]),
        ([EXECUTE] * 100 + [CART], ["Em" * (LONGEST_PATH // 2)]),
    ],
)
def test_paths(moves, paths):
    assert [trail.path for trail in trails_of(searching(*moves))] == paths


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    "ending",
    [
        [view("v", "")],
        [view("v", "a", session_id="another")],
        [view("v", "a", 31 * MINUTE)],
        [view("other", "a", 31 * MINUTE)],
    ],
)
def test_a_search_ends_with_its_visit(ending, batch):
    [trail] = trails_of(searching(SUGGEST, session_id="one") + ending, batch)
    assert (trail.path, trail.ended) == ("Sl", 1000)


@pytest.mark.parametrize(
    ("before", "move", "reason"),
    [
        ([], ACCEPT, "no search open"),
        ([], LEAVE, "no search open"),
        ([EXECUTE], REJECT, "on the results page"),
        ([SUGGEST], CART, "on the suggestions page"),
        ([EXECUTE, MODIFY], MODIFY, "on the form page"),
        ([SUGGEST], Move("accept", feature="price"), "not among those suggested"),
    ],
)
def test_an_impossible_move_is_set_aside(before, move, reason):
    _, [step] = learned(searching(*before, move, EXECUTE, CART))

    assert step.results["status"][len(before)] == EventStatus.IMPOSSIBLE
    assert reason in step.impossible[len(before)]
    [clean] = trails_of(searching(*before, EXECUTE, CART))
    assert [(it.path, it.counts) for _, it in step.trails] == [(clean.path, clean.counts)]


def test_a_repeated_move_counts_once():
    events = searching(EXECUTE, CART)
    assert len(trails_of(events + events)) == 1


def test_a_search_does_not_end_the_visit_or_crowd_out_its_event_ids():
    views = [view("v", f"item-{number % 7}") for number in range(250)]
    learner, _ = learned([*searching(SUGGEST), *views], batch=50)

    [(_, trail)] = learner.learn(searching(ACCEPT, CART)).trails

    assert (trail.path, record_of(learner, "v")["depth"]) == ("Sac", 250)
