"""Lets a kernel ask for memory before it needs it, so that its waits overlap."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from trodden.models.arrays import Array

_LINE = 64  # bytes


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        at = context.cast(builder, arguments[1], place, types.intp)
        start = builder.bitcast(builder.gep(data, [at]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        to_read_data_soon = [cgutils.int32_t(it) for it in (0, 3, 1)]
        for offset in [*range(0, size, _LINE), size - 1] if size > 16 else [0]:
            builder.call(hint, [builder.gep(start, [cgutils.intp_t(offset)]), *to_read_data_soon])

    return types.void(array, place), generate


# Starts loading one element of a flat array into the processor's cache. It changes no result.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))
