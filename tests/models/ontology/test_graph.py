from itertools import combinations, pairwise
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.ontology.graph import THETA, influences

SIZE = 7
EXAMPLE = {
    ("Fiction", "Life adventure"): 0.1,
    ("Fiction", "Literature"): 0.8,
    ("Literature", "Life adventure"): 0.1,
}

dags = st.dictionaries(st.sampled_from(list(combinations(range(SIZE), 2))), st.floats(0.01, 1))


def dense(found):
    matrix = np.zeros((SIZE, SIZE))
    for element, ancestors in found.items():
        matrix[list(ancestors), element] = list(ancestors.values())
    return matrix


def test_the_papers_worked_example():
    assert influences(EXAMPLE)["Life adventure"]["Fiction"] == pytest.approx(0.086)
    assert influences(EXAMPLE, "max")["Life adventure"]["Fiction"] == pytest.approx(0.1)


@given(dags)
def test_the_mean_agrees_with_equation_4(beta):
    weights = np.zeros((SIZE, SIZE))
    for edge, weight in beta.items():
        weights[edge] = weight
    power, lengths = np.linalg.matrix_power, range(1, SIZE)
    sums = sum(THETA ** (length - 1) * power(weights, length) for length in lengths)
    paths = sum(power((weights > 0).astype(int), length) for length in lengths)

    assert dense(influences(beta)) == pytest.approx(sums / np.maximum(paths, 1))


@given(dags)
def test_the_maximum_is_that_of_the_best_path(beta):
    best = np.zeros((SIZE, SIZE))
    for length in range(2, SIZE + 1):
        for path in combinations(range(SIZE), length):
            weight = THETA ** (length - 2) * prod(beta.get(edge, 0) for edge in pairwise(path))
            best[path[0], path[-1]] = max(best[path[0], path[-1]], weight)

    assert dense(influences(beta, "max")) == pytest.approx(best)


def test_unrelated_elements_take_no_room():
    assert influences({("A", "a"): 1, ("B", "b"): 1})["a"] == {"A": 1}


def test_a_cycle_is_named():
    beta = {("Root", "A"): 1, ("A", "B"): 1, ("B", "C"): 1, ("C", "A"): 1}
    with pytest.raises(InputError, match="cycle: A → B → C → A"):
        influences(beta)


@pytest.mark.parametrize("weight", [0, -1, 1.5, float("nan")])
def test_a_weight_out_of_range_is_refused(weight):
    with pytest.raises(InputError, match=r"β\(A, B\)"):
        influences({("A", "B"): weight})
