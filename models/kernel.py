"""Compiles the hot path with numba and caches the machine code between runs."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import xxhash

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _source_digest() -> str:
    package = files("models")
    folders = [package, package / "recommend", package / "evaluation"]
    sources = (file for folder in folders for file in folder.iterdir() if file.name.endswith(".py"))
    return xxhash.xxh32_hexdigest(b"".join(sorted(source.read_bytes() for source in sources)))


_SOURCE_DIGEST = _source_digest()


def _compile(function: _Function, *, allocates: bool) -> _Function:
    # numba checks only the kernel's own file before trusting its cache, so an edit to a callee
    # would go unseen. The cache file is named after the function, hence the digest in the name.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": allocates}
    return cast(_Function, numba.njit(cache=True, **options)(function))


def kernel(function: _Function) -> _Function:
    """Compile a function that allocates nothing, which spares it all reference counting."""
    return _compile(function, allocates=False)


def allocating_kernel(function: _Function) -> _Function:
    """Compile a function that creates arrays, lists or dicts."""
    return _compile(function, allocates=True)
