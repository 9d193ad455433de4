from itertools import combinations, pairwise
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from trodden.models.ontology.graph import THETA, influences

SIZE = 7

dags = st.dictionaries(st.sampled_from(list(combinations(range(SIZE), 2))), st.floats(0.01, 1))


def matrix(beta):
    weights = np.zeros((SIZE, SIZE))
    for (parent, child), weight in beta.items():
        weights[child, parent] = weight
    return csr_array(weights)


def found(beta, combine="mean"):
    return influences(matrix(beta), combine).toarray().T


def test_the_papers_worked_example():
    fiction, literature, adventure = range(3)
    beta = {(fiction, adventure): 0.1, (fiction, literature): 0.8, (literature, adventure): 0.1}
    assert found(beta)[fiction, adventure] == pytest.approx(0.086)
    assert found(beta, "max")[fiction, adventure] == pytest.approx(0.1)


@given(dags)
def test_the_mean_agrees_with_equation_4(beta):
    weights = matrix(beta).toarray().T
    power, lengths = np.linalg.matrix_power, range(1, SIZE)
    sums = sum(THETA ** (length - 1) * power(weights, length) for length in lengths)
    paths = sum(power((weights > 0).astype(int), length) for length in lengths)

    assert found(beta) == pytest.approx(sums / np.maximum(paths, 1))


@given(dags)
def test_the_maximum_is_that_of_the_best_path(beta):
    best = np.zeros((SIZE, SIZE))
    for length in range(2, SIZE + 1):
        for path in combinations(range(SIZE), length):
            weight = THETA ** (length - 2) * prod(beta.get(edge, 0) for edge in pairwise(path))
            best[path[0], path[-1]] = max(best[path[0], path[-1]], weight)

    assert found(beta, "max") == pytest.approx(best)


def test_unrelated_elements_take_no_room():
    assert influences(matrix({(0, 1): 1, (2, 3): 1})).nnz == 2
