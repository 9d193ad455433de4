"""Names for numpy's types in annotations."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array. Kernels read and write its fields as attributes.
Record: TypeAlias = Any
