"""Lets kernels pass a tuple of arrays as one pointer.

numba would pass seven values for each array in every call, and compile the code that copies them.
"""

from typing import Any, TypeVar

import xxhash
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_Tuple = TypeVar("_Tuple", bound=type[tuple[Any, ...]])


def by_reference(named_tuple: _Tuple) -> _Tuple:
    """Kernels can then only get its fields by name, and must return no view of them to Python."""
    by_value = typeof_impl.dispatch(tuple)
    typeof_impl.register(named_tuple, lambda it, context: _Reference(by_value(it, context)))
    return named_tuple


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        digest = xxhash.xxh64_hexdigest(target.name.encode())  # the name spells out every record
        super().__init__(f"{target.instance_class.__name__}_{digest}")


@register_model(_Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        target = manager[reference.target].get_value_type()
        super().__init__(manager, reference, target.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        return dict(zip(reference.target.fields, reference.target, strict=True)).get(name)


@lower_getattr_generic(_Reference)
def _read(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    at = reference.target.fields.index(name)
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, at))


@unbox(_Reference)
def _borrow(reference: _Reference, named_tuple: Any, c: Any) -> NativeValue:
    """The caller holds the tuple until the kernel returns, so no references need be counted."""
    builder, failed = c.builder, cgutils.false_bit
    python = c.context.subtarget(enable_nrt=False).get_python_api(builder)
    pointer = cgutils.alloca_once(builder, c.context.get_value_type(reference).pointee)
    for at, kind in enumerate(reference.target):
        field = python.tuple_getitem(named_tuple, at)
        place = cgutils.gep_inbounds(builder, pointer, 0, at)
        if isinstance(kind, types.Array):
            python.numba_array_adaptor(field, builder.bitcast(place, cgutils.voidptr_t))
        else:
            native = python.to_native_value(kind, field)
            builder.store(native.value, place)
            failed = builder.or_(failed, native.is_error)
    return NativeValue(pointer, is_error=failed)
