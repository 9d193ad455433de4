"""Compiles the hot path with numba and caches the machine code between runs."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic

from trodden.models.arrays import Array
from trodden.models.compiler import KernelCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MODELS = Path(__file__).parent
_SHARED = "kernel", "compiler", "references", "sparse", "times", "ontology/records"
_CACHE_LINE = 64  # bytes
_COMPILING = "numba:compile"  # the name of an event


@cache
def _source_digest(module: str) -> str:
    """Of all the files that a kernel of this module may call into."""
    subpackage = module.removeprefix(f"{__package__}.").partition(".")[0]
    sources = [_MODELS / f"{name}.py" for name in _SHARED]
    sources += (it for name in {"recommend", subpackage} for it in (_MODELS / name).rglob("*.py"))
    return xxhash.xxh32_hexdigest(b"".join(sorted(source.read_bytes() for source in sources)))


class NotCompiledError(Exception):
    """A kernel is not in the cache."""


class _BeforeCompiling(event.Listener):
    def __init__(self, call: Callable[[], object]) -> None:
        self._call = call

    def on_start(self, _: object) -> None:
        self._call()

    def on_end(self, _: object) -> None:
        pass


def only_cached() -> AbstractContextManager[object]:
    """In this block, a kernel that would have to be compiled raises NotCompiledError."""

    def refuse() -> None:
        raise NotCompiledError

    return event.install_listener(_COMPILING, _BeforeCompiling(refuse))


@cache
def _give_notice() -> None:
    logging.getLogger(__name__).warning("Compiling for this machine. Each part is compiled once.")


event.register(_COMPILING, _BeforeCompiling(_give_notice))

_jit = partial(
    numba.njit, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=KernelCompiler
)


def _linked(function: _Function, *, allocates: bool) -> _Function:
    """`register_jitable` would compile it again for each set of options that a caller has."""
    compiled = cache(lambda: _jit(_nrt=allocates, no_cpython_wrapper=True)(function))

    class Calls(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return types.Dispatcher(compiled()).get_call_type(self.context, arguments, keywords)

        def get_impl_key(self, signature: Any) -> Any:
            return compiled().get_overload(signature.args)

    infer_global(function, types.Function(Calls))
    return function


def kernel(function: _Function) -> _Function:
    """Compile a function into the kernels that call it.

    It must allocate nothing, which spares it all reference counting.
    """
    return _linked(function, allocates=False)


def allocating_kernel(function: _Function) -> _Function:
    """Likewise for one that makes or returns arrays. A plain `kernel` cannot call it."""
    return _linked(function, allocates=True)


def entry_kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache it together with the kernels under it."""
    # numba checks only the function's own file before trusting its cache, so an edit to a callee
    # would go unseen. The cache file is named after the function, hence the digest in the name.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    return cast(_Function, _jit(cache=True, nogil=True)(function))


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        at = context.cast(builder, arguments[1], place, types.intp)
        start = builder.bitcast(builder.gep(data, [at]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        to_read_data_soon = [cgutils.int32_t(it) for it in (0, 3, 1)]
        for offset in [*range(0, size, _CACHE_LINE), size - 1] if size > 16 else [0]:
            builder.call(hint, [builder.gep(start, [cgutils.intp_t(offset)]), *to_read_data_soon])

    return types.void(array, place), generate


# Starts loading one element of a flat array into the processor's cache, so that a kernel's waits
# for memory overlap. It changes no result.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))
