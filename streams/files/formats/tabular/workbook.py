"""Reads the sheets of an Excel or OpenDocument workbook as it would their CSV."""

import json
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from subprocess import PIPE, TimeoutExpired
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
import psutil

from trodden.models.errors import InputError
from trodden.streams.files.account import Account
from trodden.streams.files.columns import ColumnNames, bare
from trodden.streams.files.formats.sources import OpenFile, opened
from trodden.streams.files.formats.tabular import sheets
from trodden.streams.files.formats.tabular.delimited import Header, chunks_below, find_header

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the second is .xls, or any with a password
_MAX_BYTES = 256 << 20
_MAX_MEMORY = 3 << 30
# Unpacked. A real sheet is some ten times its packed size, and a small one may be any number.
_MAX_UNPACKED, _MAX_RATIO, _SMALL = 2 << 30, 100, 16 << 20
_ADVICE = "Save the sheet as CSV."
_TOO_LARGE = "a sheet is too large. Delete any stray cells far from its table, or save it as CSV."


class _Sheet(NamedTuple):
    name: str
    path: Path
    header: Header

    @property
    def layout(self) -> frozenset[str]:
        return frozenset(map(bare, self.header.cells)) - {""}


def is_workbook(file: OpenFile) -> bool:
    return file.start.startswith((_ZIP, _OLE))


def workbook_chunks(
    file: OpenFile, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    """Of the sheet that names the most columns, and of any other with the same header."""
    with TemporaryDirectory() as folder:
        found = list(_sheets(_checked(file), Path(folder), columns))
        if not found:
            raise InputError("it has no visible sheet with anything on it.")
        best = max(found, key=lambda it: it.header.score)
        chosen = [it for it in found if it.layout == best.layout]
        if others := [it for it in found if it not in chosen]:
            account.warnings.append(
                f"of the sheets in {file.source}, this reads {_listed(chosen)} and not "
                f"{_listed(others)}. To read another, hide those that were read."
            )
        for sheet in chosen:
            if len(chosen) > 1:  # each has its own line numbers, and they may overlap as files do
                if sheet is chosen[0]:
                    account.files.pop()
                account.files.append(f"{file.source}[{sheet.name}]")
            yield from _sheet_chunks(sheet, columns, account)


def _checked(file: OpenFile) -> bytes:
    content = file.stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"it is a workbook of over {_MAX_BYTES >> 20} MiB. {_ADVICE}")
    if content.startswith(_ZIP):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            size = sum(it.file_size for it in archive.infolist())
        if size > min(_MAX_UNPACKED, _SMALL + _MAX_RATIO * len(content)):
            raise InputError(
                f"its {len(content):,} bytes would unpack to {size:,}, which is too many. {_ADVICE}"
            )
    return content


def _converted(content: bytes, folder: Path) -> list[str]:
    """The names of the sheets, which are then in the folder."""
    (folder / "workbook").write_bytes(content)
    command = [sys.executable, "-P", sheets.__file__, str(folder / "workbook"), str(folder)]
    with psutil.Popen(command, stdout=PIPE, stderr=PIPE, text=True, errors="replace") as program:
        try:
            names, errors = _watched(program)
        finally:
            with suppress(psutil.Error):
                program.kill()
    if program.returncode < 0 or "limit exceeded" in errors:
        raise InputError(_TOO_LARGE)
    if program.returncode:
        cause = errors.strip().rpartition("\n")[2][:200]
        raise InputError(
            f"it is no workbook that can be read ({cause}). Save it with no password as .xlsx "
            "or CSV or, if it is an archive of files, end its name in .zip."
        )
    return list(json.loads(names))


def _watched(program: psutil.Popen) -> tuple[str, str]:
    """Its output and errors. Unlike Linux, macOS cannot limit a process's memory for us."""
    while True:
        with suppress(TimeoutExpired):
            output, errors = program.communicate(timeout=0.05)
            return output, errors
        with suppress(psutil.Error):  # it has just ended
            if program.memory_info().rss > _MAX_MEMORY:
                raise InputError(_TOO_LARGE)


def _sheets(content: bytes, folder: Path, columns: ColumnNames) -> Iterator[_Sheet]:
    for number, name in enumerate(_converted(content, folder)):
        path = folder / str(number)
        with opened(path) as file:
            head = [it.replace(sheets.LINE_BREAK, " ") for it in file.head]
        if "".join(head).strip('", \r\n'):
            yield _Sheet(name, path, find_header(head, columns, ","))


def _sheet_chunks(sheet: _Sheet, columns: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    with sheet.path.open(encoding="utf-8", newline="") as lines:
        for rows in chunks_below(sheet.header, lines, "workbook", columns, account):
            texts = pl.col(pl.String).str.replace_all(sheets.LINE_BREAK, "\n", literal=True)
            yield rows.with_columns(texts)


def _listed(found: list[_Sheet]) -> str:
    return ", ".join(repr(it.name) for it in found[:10])
