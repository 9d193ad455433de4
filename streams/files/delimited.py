"""Reads CSV and its kin, whatever the separator and whatever stands above the header."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from models.errors import InputError
from streams.files.account import LINE, Account
from streams.files.columns import Columns, bare

_SEPARATORS = ",;\t|"
_CELLS_AT_ONCE = 400_000
_MAX_CELL = 1 << 24


class _Reading(NamedTuple):
    """A line near the top of a file, cut at one of the separators."""

    line: int
    separator: str
    cells: list[str]


def delimited_chunks(
    head: Sequence[str], rest: Iterable[str], columns: Columns, account: Account
) -> Iterator[pl.DataFrame]:
    """Polars' own reader is faster, but can neither name a row's line nor go on past a bad one."""
    csv.field_size_limit(_MAX_CELL)
    header = _find_header(head, columns)
    names, width = columns.demanded_of(header.cells), len(header.cells)
    account.understood("TSV" if header.separator == "\t" else "CSV", names, header.cells)
    lines = chain(head[header.line :], rest)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    first, done = account.origin + header.line + 1, 0
    while True:
        cells: list[str] = []  # of all rows in one list, which spares the garbage collector
        starts, before = [], done
        try:
            for row in islice(reader, 1 + _CELLS_AT_ONCE // width):
                if len(row) == width and any(row):
                    cells += row
                    starts.append(done)
                elif "".join(row[width:]).strip():
                    account.reject_line(
                        first + done, f"it has {len(row)} cells, the header {width}"
                    )
                elif "".join(row).strip():
                    cells += (row + [""] * width)[:width]
                    starts.append(done)
                done = reader.line_num
        except csv.Error as error:
            line = header.line + 1 + done
            raise InputError(f"the quotes from line {line} on do not match ({error}).") from None
        if done == before:
            return
        texts = [pl.Series(it, cells[at::width], pl.String) for at, it in enumerate(names) if it]
        yield pl.DataFrame([*texts, pl.Series(LINE, starts, pl.Int64) + first])


def _find_header(head: Sequence[str], columns: Columns) -> _Reading:
    """The line that names the most of the key columns, or else the first as wide as the rest."""
    readings = [
        _Reading(number, separator, cells)
        for number, line in enumerate(head, 1)
        for separator in _SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    keys = {*columns.required, "item_id", "title"} & {*columns.names}
    spellings = [set().union(*columns.spellings(key)) for key in keys]
    shapes = Counter((it.separator, len(it.cells)) for it in readings if len(it.cells) > 1)

    def likeness(reading: _Reading) -> tuple[int, int]:
        names, width = set(map(bare, reading.cells)), len(reading.cells)
        filled = 2 * sum(bool(cell.strip()) for cell in reading.cells) > width
        return sum(bool(names & it) for it in spellings), filled * shapes[reading.separator, width]

    return max(readings, key=likeness)
