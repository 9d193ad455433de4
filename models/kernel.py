"""Compiles the hot path with numba and caches the machine code between runs."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core import event
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


@cache
def _source_digest(subpackage: str) -> str:
    """Of all the files that a kernel of this subpackage may call into."""
    package = Path(__file__).parent
    folders = [package / name for name in {"recommend", subpackage}]
    sources = [*package.glob("*.py"), package / "ontology" / "records.py"]
    sources += (file for folder in folders for file in folder.rglob("*.py"))
    return xxhash.xxh32_hexdigest(b"".join(sorted(source.read_bytes() for source in sources)))


class _Notice(event.Listener):
    """Explains the pause on the first run."""

    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).warning("Compiling for this machine. This happens once.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Notice())  # type: ignore[no-untyped-call]


def kernel(function: _Function) -> _Function:
    """Compile a function into the kernels that call it.

    It must allocate nothing, which spares it all reference counting.
    """
    return register_jitable(error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(function)


def entry_kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it together with the kernels under it."""
    # numba checks only the function's own file before trusting its cache, so an edit to a callee
    # would go unseen. The cache file is named after the function, hence the digest in the name.
    function.__qualname__ += "_" + _source_digest(function.__module__.split(".")[2])
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
