"""How kernels are compiled."""

import gc
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import event

from trodden.models.kernel import NotCompiledError, allocating_kernel, kernel, only_cached
from trodden.models.references import by_reference


@by_reference
class Inner(NamedTuple):
    grid: np.ndarray


@by_reference
class Outer(NamedTuple):
    totals: np.ndarray
    factor: int
    inner: Inner


def test_a_tuple_passed_by_reference_is_read_and_written_in_place():
    @kernel
    def add_up(outer):
        for row in range(len(outer.totals)):
            outer.totals[row] = outer.factor * outer.inner.grid[row, 1]

    run = numba.njit(lambda outer: add_up(outer))
    for kind in np.int32, np.float64:
        totals = np.zeros(2, kind)
        outer = Outer(totals, 10, Inner(np.arange(6, dtype=kind).reshape(2, 3)))
        references = sys.getrefcount(totals)

        run(outer)

        assert totals.tolist() == [10, 40]
        assert sys.getrefcount(totals) == references


def test_a_kernel_is_compiled_once_whatever_calls_it():
    @kernel
    def double(number):
        return 2 * number

    @kernel
    def quadruple(number):
        return double(double(number))

    with event.install_recorder("numba:compile") as recorder:
        assert numba.njit(lambda number: quadruple(number) + double(1))(3) == 14

    compiled = [it.data["dispatcher"].py_func for _, it in recorder.buffer if it.is_start]
    assert compiled.count(double) == 1


def test_other_functions_can_use_what_numba_compiled_for_a_kernel():
    @allocating_kernel
    def zeros(count):
        return np.zeros(count, np.complex64)

    assert numba.njit(lambda count: zeros(count))(2).tolist() == [0, 0]
    assert numba.njit(lambda count: np.zeros(count, np.complex64))(1).tolist() == [0]
    assert gc.isenabled()


def test_only_cached_runs_what_is_compiled_and_refuses_the_rest():
    negated = numba.njit(lambda number: -number)
    negated(1)

    with only_cached():
        assert negated(2) == -2
        with pytest.raises(NotCompiledError):
            negated(0.5)

    assert negated(0.5) == -0.5


def test_python_can_call_a_kernel_that_came_from_the_cache_while_its_caller_compiled(tmp_path):
    (tmp_path / "cached.py").write_text(
        "from trodden.models.kernel import entry_kernel\n"
        "@entry_kernel\n"
        "def double(number): return 2 * number\n"
        "@entry_kernel\n"
        "def quadruple(number): return double(double(number))\n"
    )

    def printed(calls):
        command = sys.executable, "-c", f"from cached import *; print({calls})"
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    assert printed("double(1)") == "2\n"
    assert printed("quadruple(1), double(3)") == "4 6\n"
