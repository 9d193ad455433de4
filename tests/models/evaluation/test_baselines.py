from collections import Counter, defaultdict
from math import exp, log, sqrt

import numpy as np
import pytest

from trodden.models.evaluation.baselines import sequential_rules, vstan
from trodden.models.evaluation.baselines.counting import item_to_item, top_from_category
from trodden.models.evaluation.baselines.tuning import tuned
from trodden.models.evaluation.comparison import BASELINES
from trodden.models.evaluation.experiments import encode_log
from trodden.models.evaluation.protocol import split_log
from trodden.models.evaluation.view_log import view_log_of

VIEWS = np.arange(2000)


@pytest.fixture(scope="module")
def view_log(shop_log, products):
    encoded = encode_log(shop_log[:2300])
    return view_log_of(encoded, split_log(encoded), list(products.values()))


def walk(view_log):
    """Each view with its item, its session so far, and all the sessions so far."""
    sessions = defaultdict(list)
    for view in VIEWS:
        sessions[view_log.sessions[view]].append(view)
        yield (
            view,
            view_log.items[view],
            view_log.items[sessions[view_log.sessions[view]]].tolist(),
            sessions,
        )


def assert_holds_the_best(ranking, scores, current):
    best = sorted((score for item, score in scores.items() if item != current), reverse=True)[:20]
    assert [scores[item] for item in ranking[: len(best)]] == pytest.approx(best, rel=1e-5)
    assert current not in ranking


def test_top_n_holds_the_most_viewed_of_the_category_so_far(view_log):
    rankings, counts = top_from_category(view_log, VIEWS), defaultdict(Counter)
    assert len(set(view_log.categories[1:])) == 20
    for view, item, _, _ in walk(view_log):
        counts[view_log.categories[item]][item] += 1
        assert_holds_the_best(rankings[view], counts[view_log.categories[item]], item)


def test_item_to_item_holds_the_most_frequent_neighbours_so_far(view_log):
    rankings, counts = item_to_item(view_log, VIEWS), defaultdict(Counter)
    for view, item, session, _ in walk(view_log):
        if item not in session[-6:-1]:
            for other in set(session[-6:-1]):
                counts[item][other] += 1
                counts[other][item] += 1
        assert_holds_the_best(rankings[view], counts[item], item)


def test_sequential_rules_weigh_by_distance_and_age_and_add_the_sessions_own_items(view_log):
    rankings = sequential_rules.SequentialRules(view_log)(
        sequential_rules.RuleParams(5.0, 1.5, 0.1), VIEWS
    )
    rules = defaultdict(list)
    for view, item, session, _ in walk(view_log):
        earlier = list(enumerate(session[-2:-12:-1], 1))
        for steps, other in earlier:
            rules[other].append((item, view, steps**-1.5))
        scores, latest = Counter(), max((when for _, when, _ in rules[item]), default=view)
        if view - latest > 500:  # it has faded below what a float can hold beside the others
            continue
        for other, when, weight in rules[item]:
            scores[other] += weight * 2 ** ((when - latest) / 5)
        total = scores.total() or 1
        own = {other: 0.1 / back for back, other in reversed(earlier)}
        shares = {it: scores[it] / total + own.get(it, 0) for it in {*scores, *own}}
        assert_holds_the_best(rankings[view], shares, item)


def test_vstan_scores_the_items_of_like_sessions(view_log):
    params = vstan.VstanParams(1000, 1000, 2.0, 0.001, 1.5, 1.0, 0.0)
    rankings, counts = vstan.Vstan(view_log)(params, VIEWS), Counter()
    for view, item, session, sessions in walk(view_log):
        counts[item] += 1
        if view % 50:
            continue
        scores = Counter()
        for views in (it for first, it in sessions.items() if first != view_log.sessions[view]):
            matches = [
                (exp(-back / 2), place)
                for back, own in enumerate(session[:-11:-1])
                for place in reversed(range(len(views)))
                if view_log.items[views[place]] == own
            ]
            for weight, shared in matches[:1]:
                age = (view_log.times[view] - view_log.times[views[shared]]) / 86_400_000
                similarity = sum(it for it, _ in matches) / sqrt(len(views)) * exp(-age / 0.001)
                for place, other in enumerate(view_log.items[views]):
                    if abs(place - shared) <= 10:
                        rarity = 1 + log((view + 1) / counts[other])
                        scores[other] += (
                            similarity * weight * exp(-abs(place - shared) / 1.5) * rarity
                        )
        assert_holds_the_best(rankings[view], scores, item)


def test_tuning_follows_the_parameters_that_have_been_best_so_far(view_log):
    answers = view_log.items[view_log.following()]

    def rank(right_from, queries):
        right = (queries >= right_from) & (queries < right_from + 1000)
        return np.repeat((answers[queries] * right)[:, None], 20, axis=1)

    hits = tuned(rank, [5000, 0, 1000], 10_000, view_log, VIEWS)[:, 0] == answers[VIEWS]

    assert not hits[:100].any()
    assert hits[200:1000].all()
    assert not hits[1000:1200].any()
    assert hits[1700:].all()


@pytest.mark.parametrize("name", BASELINES)
def test_no_baseline_looks_ahead(view_log, name):
    other_future = view_log.items.copy()
    other_future[1900:] = other_future[1900:][::-1]
    rankings = [
        BASELINES[name](it, VIEWS[1500:])
        for it in (view_log, view_log._replace(items=other_future))
    ]
    assert (rankings[0][:400] == rankings[1][:400]).all()
    assert (rankings[0][400:] != rankings[1][400:]).any()


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_can_leave_out_what_the_session_has_seen(view_log, name):
    rankings = BASELINES[name](view_log.omitting_seen(), VIEWS)
    for view, _, session, _ in walk(view_log):
        assert not set(session) & set(rankings[view].tolist())
        assert view < 100 or rankings[view, :3].all()
