"""Compiles the hot path with numba and caches the machine code between runs."""

import logging
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core import event
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _source_digest() -> str:
    package = files("models")
    folders = [package, *(package / name for name in ("recommend", "tightening", "evaluation"))]
    sources = (file for folder in folders for file in folder.iterdir() if file.name.endswith(".py"))
    return xxhash.xxh32_hexdigest(b"".join(sorted(source.read_bytes() for source in sources)))


_SOURCE_DIGEST = _source_digest()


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
    return register_jitable(error_model="numpy", _nrt=False)(function)


def entry_kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it together with the kernels under it."""
    # numba checks only the function's own file before trusting its cache, so an edit to a callee
    # would go unseen. The cache file is named after the function, hence the digest in the name.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
