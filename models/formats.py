"""Refuses stored data that a newer release wrote."""

import msgspec

from trodden.models.errors import FormatError


class Versioned(msgspec.Struct):
    """What can be read of a record in any format."""

    format: int


def check_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise FormatError(f"{what} is in format {found}. Upgrade Trodden to read it.")
