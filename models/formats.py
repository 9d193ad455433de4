"""What all stored formats share: refusing a newer one, and reading an older one by name."""

import msgspec

from trodden.models.arrays import Array
from trodden.models.errors import FormatError


class Versioned(msgspec.Struct):
    """What can be read of a record in any format."""

    format: int


def check_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise FormatError(f"{what} is in format {found}. Upgrade Trodden to read it.")


def copy_by_name(target: Array, source: Array) -> None:
    """Copy the fields that both arrays have, as far as both reach along each axis."""
    if target.dtype.names is None:
        shared = tuple(map(slice, map(min, target.shape, source.shape)))
        target[shared] = source[shared]
    else:
        for name in set(target.dtype.names).intersection(source.dtype.names or ()):
            copy_by_name(target[name], source[name])
