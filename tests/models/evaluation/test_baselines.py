from collections import Counter, defaultdict

import pytest

from models.evaluation.baselines import item_to_item, top_from_category
from models.evaluation.protocol import set_exam
from models.recommend.event import encode


@pytest.fixture(scope="module")
def log(shop_log):
    events = shop_log[:3000]
    encoded = encode(events, [int(event.visitor_id.split("-")[1]) for event in events])
    return events, encoded["item"], set_exam(encoded)


def assert_holds_the_best(slate, counts, current):
    best = sorted((times for item, times in counts.items() if item != current), reverse=True)[:3]
    assert [counts[item] for item in slate[: len(best)]] == best
    assert current not in slate


def test_top_n_holds_the_most_viewed_of_the_category_so_far(log, products):
    events, keys, exam = log
    categories = {it.item_id: f"{it.categories}|Everything" for it in products.values()}
    slates = top_from_category(keys, exam, categories)

    counts = defaultdict(Counter)
    for row in exam.views:
        shelf = counts[categories[events[row].item_id]]
        shelf[keys[row]] += 1
        assert_holds_the_best(slates[row], shelf, keys[row])


def test_item_to_item_holds_the_most_frequent_neighbours_so_far(log):
    events, keys, exam = log
    slates = item_to_item(keys, exam)

    counts, sessions = defaultdict(Counter), defaultdict(list)
    for row in exam.views:
        item, session = keys[row], sessions[events[row].visitor_id]
        if item not in session[-5:]:
            for other in set(session[-5:]):
                counts[item][other] += 1
                counts[other][item] += 1
        session.append(item)
        assert_holds_the_best(slates[row], counts[item], item)
