from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.tightening.finder import Between, Finder, Relaxation

ITEMS = 1500
VALUES = {"colour": 4, "brand": 90, "tags": 6, "model": 300}


def random_values(random, name):
    taken = random.choice([0, 1, 2, 3] if name == "tags" else [0, 1, 1, 1, 1])
    return {f"{name[0]}{int(VALUES[name] * random.random() ** 2)}" for _ in range(taken)}


@pytest.fixture(scope="module")
def items():
    random = Random(0)
    return [{name: random_values(random, name) for name in VALUES} for _ in range(ITEMS)]


@pytest.fixture(scope="module")
def finder(items):
    columns = {name: ["|".join(item[name]) for item in items] for name in VALUES}
    return Finder(ITEMS, columns | {"price": [f"${row % 700}.50" for row in range(ITEMS)]})


queries = st.fixed_dictionaries(
    {},
    optional={
        name: st.lists(st.sampled_from([f"{name[0]}{it}" for it in range(4)]), min_size=1)
        for name in ("colour", "brand", "tags")
    },
)


@given(queries)
def test_results_and_suggestions_agree_with_a_scan(finder, items, filters):
    rows = [row for row, it in enumerate(items) if all(it[f] & set(filters[f]) for f in filters)]

    findings = finder.examine(filters)

    assert findings.rows.tolist() == rows
    for suggestion in finder.suggest(findings, np.ones(5)):
        assert suggestion.feature not in filters
        assert 0 < len(suggestion.values) <= 100
        counts = {it.value: it.count for it in suggestion.values}
        if suggestion.feature != "price":
            assert counts == Counter(it for row in rows for it in items[row][suggestion.feature])
        value, count = counts.popitem()
        assert len(finder.examine(filters | {suggestion.feature: value}).rows) == count > 0


def test_the_expected_size_is_that_of_a_searcher_who_wants_one_of_the_results():
    finder = Finder(10, {"a": [*"xxxxxxyy", "", ""], "b": [*"xxxxxyyyyy"], "same": ["z"] * 10})

    findings = finder.examine({})

    assert findings.sizes.tolist() == pytest.approx([(6 * 6 + 2 * 2 + 2 * 10) / 10, 5, 10])
    assert findings.expected() == 5
    assert [it.feature for it in finder.suggest(findings, np.ones(3))] == ["b", "a"]
    assert [it.feature for it in finder.suggest(findings, np.array([0.6, 0.3, 1]))] == ["a", "b"]
    assert finder.suggest(finder.examine({"a": "y"}), np.ones(3)) == []  # nothing narrows them


def test_amounts_match_by_bounds_or_exactly_and_names_in_any_case(finder):
    assert finder.examine({"Price": Between(1.5, 2.5)}).rows.tolist() == [
        1,
        2,
        701,
        702,
        1401,
        1402,
    ]
    assert finder.examine({"price": 699.5}).rows.tolist() == [699, 1399]
    assert len(finder.examine({"COLOUR": "C0"}).rows) == len(finder.examine({"colour": "c0"}).rows)


def test_hits_are_the_starting_set_and_keep_their_order(finder):
    found = finder.examine({"price": Between(max=10)}, hits=np.array([701, 50, 3]))
    assert found.rows.tolist() == [701, 3]


def test_with_no_results_one_constraint_is_named_to_drop(finder):
    fine = {"colour": "c0", "tags": "t1"}
    count = len(finder.examine(fine).rows)

    assert finder.relax(fine | {"brand": "unheard of"}) == Relaxation("brand", count)
    assert finder.relax({"brand": "unheard of", "colour": "unseen"}) is None


@pytest.mark.parametrize(
    ("filters", "message"),
    [({"size": "L"}, "'size' is not a feature.*colour, brand"), ({"tags": Between()}, "no min")],
)
def test_a_filter_that_cannot_apply_is_refused(finder, filters, message):
    with pytest.raises(InputError, match=message):
        finder.examine(filters)


cells = st.text("0123456789.,-|; $kg²é", max_size=8) | st.floats().map(str) | st.integers().map(str)


@given(st.lists(cells, min_size=1, max_size=60), st.integers(1, 3))
def test_any_column_can_be_indexed_and_each_value_offered_can_be_chosen(column, copies):
    finder = Finder(len(column) * copies, {"feature": column * copies})

    for suggestion in finder.suggest(finder.examine({}), np.ones(1)):
        for offer in suggestion.values:
            assert len(finder.examine({"feature": offer.value}).rows) == offer.count


def test_columns_with_many_values_can_be_filtered_by_and_categories_stay_a_feature():
    many = [f"Kind {row // 2}|Batch {row}" for row in range(200)]
    finder = Finder(200, {"categories": many, "Tags": many})

    assert finder.features == ["categories"]
    assert finder.examine({"categories": "kind 7"}).rows.tolist() == [14, 15]
    assert finder.examine({"tags": ["KIND 7", "batch 3", "none"]}).rows.tolist() == [3, 14, 15]
