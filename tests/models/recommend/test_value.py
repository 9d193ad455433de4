import numba
import numpy as np
import pytest

from models.recommend.value import ALPHA, GAMMA, LAMBDA, NONE, outcome_tiles, state_tiles
from models.recommend.visitor import VALUE_TILINGS
from models.recommend.weights import ONE, VALUE_START
from tests.models.learning import MINUTE, learned, record_of, view


@numba.njit
def tiles_of_ignoring(tables, visitor):
    return np.array(state_tiles(visitor) + outcome_tiles(tables, visitor, NONE))


def sarsa_changes(weights, traces, error):
    changes = np.zeros(len(weights))
    for age, tiles in enumerate(traces):
        np.add.at(changes, tiles, ALPHA / VALUE_TILINGS * (GAMMA * LAMBDA) ** age * error)
    return changes[VALUE_START:]


def assert_changed_by(model, before, expected):
    assert np.abs(expected).max() > 1e-4
    changes = (model.tables.weights / ONE - before)[VALUE_START:]
    np.testing.assert_allclose(changes, expected, atol=5 / ONE)


@pytest.fixture
def browsing(shop_model, shop_log):
    """A trained learner in which the visitor "v" has viewed three items, and the time."""
    now = shop_log[5000].time
    path = [view("v", item, now) for item in ("tent-alder-1", "stove-alder-1", "boots-alder-1")]
    learner, _ = learned(shop_log[:5000] + path, shop_model)
    return learner, now


@pytest.mark.parametrize("follows", [True, False])
def test_a_view_makes_the_update_of_sarsa_lambda(browsing, follows):
    learner, now = browsing
    model, earlier = learner.model, record_of(learner, "v")
    before = model.tables.weights / ONE
    item = model.ids_of(earlier["slate"]["items"])[1] if follows else "never-seen"

    [result] = learner.learn([view("v", item, now)]).results

    visitor, reward = record_of(learner, "v"), float(follows)
    assert result["followed"] == follows
    assert visitor["traces"][1:3].tolist() == earlier["traces"][:2].tolist()
    q = reward + before[visitor["traces"][0]].sum()  # q(s, c) starts at the reward
    q_next = (
        before[tiles_of_ignoring(model.tables, visitor)].sum() + result["slate"]["scores"].sum()
    )
    error = reward + GAMMA * q_next - q
    assert_changed_by(model, before, sarsa_changes(before, visitor["traces"][:3], error))


def test_the_end_of_a_session_makes_the_terminal_update(browsing):
    learner, now = browsing
    model, visitor = learner.model, record_of(learner, "v")
    before, tiles = model.tables.weights / ONE, tiles_of_ignoring(model.tables, visitor)

    learner.learn([view("v", "", now)])

    traces = [tiles, *visitor["traces"][:2]]
    assert_changed_by(model, before, sarsa_changes(before, traces, -before[tiles].sum()))


def test_a_timeout_teaches_the_same_as_a_session_end():
    path = [view("v", item) for item in "abcab"]
    later = view("other", "a", 31 * MINUTE)
    ended, _ = learned([*path, view("v", ""), later])
    timed_out, _ = learned([*path, later])
    open_still, _ = learned([*path, view("other", "a", 29 * MINUTE)])

    assert np.array_equal(timed_out.model.tables.weights, ended.model.tables.weights)
    assert not np.array_equal(open_still.model.tables.weights, ended.model.tables.weights)


def test_of_two_equally_likely_items_the_one_that_leads_on_ranks_first():
    events = []
    for number in range(3000):
        path = ["start", "hall", "one", "two", "three"] if number % 2 else ["start", "exit", ""]
        events += [view(f"v{number}", item, 1000 * number + 1) for item in path]
    learner, _ = learned(events)

    slate = learner.learn([view("probe", "start", 3_000_000)]).results["slate"][0]

    assert learner.model.ids_of(slate["items"])[:2] == ["hall", "exit"]
    assert slate["scores"][0] > 1.5 * slate["scores"][1]
