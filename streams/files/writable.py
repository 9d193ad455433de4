"""Refuses a path for output before the work has been done for nothing."""

from collections.abc import Iterable
from pathlib import Path

from trodden.models.errors import InputError


def check_writable(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    taken = dict.fromkeys(filter(None, inputs), "an input")
    for out in filter(None, outputs):
        for other, role in taken.items():
            if other.is_dir() and out.resolve().is_relative_to(other.resolve()):
                raise InputError(f"{out} is in a folder that is {role}. Write somewhere else.")
            if out == other or (out.exists() and other.exists() and out.samefile(other)):
                raise InputError(f"{out} is {role}. Write to another file.")
        try:
            out.open("ab").close()
        except OSError as error:
            raise InputError(f"Cannot write {out}: {error.strerror}.") from None
        taken[out] = "the other output"
