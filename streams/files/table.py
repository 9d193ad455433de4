"""Reads CSV or JSON Lines, plain or gzipped, into a table of text."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from models.errors import InputError

LINE = " line"  # no column of a file can have this name, since names are stripped

_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # how far down the header may be
_CHUNK = 50_000
_MAX_CELL = 1 << 24


class Rejected(NamedTuple):
    line: int
    reason: str


class Columns(NamedTuple):
    required: Sequence[str]
    optional: Sequence[str]
    keep_others: bool = False


class Table(NamedTuple):
    rows: pl.DataFrame  # LINE, and stripped text with "" for what is missing
    rejected: list[Rejected]

    def without(self, faulty: pl.Expr, reason: pl.Expr) -> "Table":
        """Move the faulty rows to the rejected ones."""
        found = self.rows.filter(faulty).select(LINE, reason.alias(" reason")).iter_rows()
        return Table(self.rows.remove(faulty), [*self.rejected, *map(Rejected._make, found)])


def require_usable(path: Path, usable: int, rejected: Sequence[Rejected]) -> None:
    if not usable and rejected:
        line, reason = min(rejected)
        raise InputError(f"{path} has no usable row. Line {line}: {reason}.")
    if not usable:
        raise InputError(f"{path} has no rows.")


def read_table(path: Path, columns: Columns) -> Table:
    """Column names match whatever their case, spaces and punctuation."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    rejected: list[Rejected] = []
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as text:
            head = list(islice(text, _HEADER_LINES))
            if _is_json_lines("".join(head)):
                chunks = list(_json_chunks(chain(head, text), columns, rejected))
            else:
                chunks = list(_csv_chunks(head, text, columns, rejected))
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8, or end its name in .gz if it is gzipped."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    require_usable(path, len(chunks), rejected)
    rows = pl.concat(chunks, how="diagonal")
    absent = [name for name in (*columns.required, *columns.optional) if name not in rows.columns]
    rows = rows.with_columns(pl.col(pl.String).fill_null("").str.strip_chars())
    return Table(rows.with_columns(pl.lit("").alias(name) for name in absent), rejected)


def _is_json_lines(start: str) -> bool:
    if not start.strip():
        raise InputError("the file is empty.")
    if re.match(r"\s*\[\s*\{", start):
        raise InputError("it is one JSON array. Write an object a line, as `jq -c '.[]'` does.")
    return bool(re.search(r'(?m)^ *\{ *"[^"]', start))


@cache
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _renamed(names: Iterable[str], columns: Columns) -> list[str]:
    """What the table calls each of a file's columns, or "" if it leaves the column out."""
    known = {_bare(name): name for name in (*columns.required, *columns.optional)}
    return [
        known.get(_bare(name), (name.strip() or f"column {number}") * columns.keep_others)
        for number, name in enumerate(names, 1)
    ]


class _Reading(NamedTuple):
    """A line near the top of a file, cut at one of the separators."""

    line: int
    separator: str
    cells: list[str]


def _find_header(head: Sequence[str], columns: Columns) -> _Reading:
    """The line that names the most of the key columns, or else the first as wide as the rest."""
    readings = [
        _Reading(number, separator, cells)
        for number, line in enumerate(head, 1)
        for separator in _SEPARATORS
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    keys = {*columns.required, "item_id"}
    shapes = Counter((it.separator, len(it.cells)) for it in readings if len(it.cells) > 1)

    def likeness(reading: _Reading) -> tuple[int, int]:
        names, width = set(_renamed(reading.cells, columns)), len(reading.cells)
        filled = 2 * sum(bool(cell.strip()) for cell in reading.cells) > width
        return len(names & keys), filled * shapes[reading.separator, width]

    header = max(readings, key=likeness)
    names = _renamed(header.cells, columns)
    if missing := [name for name in columns.required if name not in names]:
        raise InputError(
            f"there is no column {' or '.join(missing)}. "
            f"The file needs a header line that names {', '.join(columns.required)}."
        )
    for name, times in Counter(names).items():
        if name and times > 1:
            raise InputError(f"line {header.line} names the column {name} twice. Rename one.")
    return header._replace(cells=names)


def _csv_chunks(
    head: Sequence[str], rest: Iterable[str], columns: Columns, rejected: list[Rejected]
) -> Iterator[pl.DataFrame]:
    csv.field_size_limit(_MAX_CELL)
    header_line, separator, names = _find_header(head, columns)
    rows = _csv_rows(chain(head[header_line:], rest), header_line, separator, len(names), rejected)
    while chunk := list(islice(rows, _CHUNK)):
        cells = zip([*names, LINE], zip(*chunk, strict=True), strict=True)
        yield pl.DataFrame({name: column for name, column in cells if name})


def _csv_rows(
    lines: Iterable[str], header_line: int, separator: str, width: int, rejected: list[Rejected]
) -> Iterator[tuple[str | int, ...]]:
    """Each row that is not blank, cut or padded to the header's width, then its line number."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                rejected.append(Rejected(line, f"it has {len(cells)} cells, the header {width}"))
            elif "".join(cells).strip():
                yield *(cells if len(cells) == width else (cells + [""] * width)[:width]), line
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"the quotes from line {line} on do not match ({error}).") from None


def _json_chunks(
    lines: Iterable[str], columns: Columns, rejected: list[Rejected]
) -> Iterator[pl.DataFrame]:
    rows = _json_rows(lines, columns, rejected)
    while chunk := list(islice(rows, _CHUNK)):
        yield pl.DataFrame(chunk, infer_schema_length=None)


def _json_rows(
    lines: Iterable[str], columns: Columns, rejected: list[Rejected]
) -> Iterator[dict[str, str | int]]:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    renamed = cache(lambda names: _renamed(names, columns))
    for line, text in enumerate(lines, 1):
        try:
            if text.strip():
                fields = decode(text.rstrip().removesuffix(","))
                named = zip(renamed(tuple(fields)), fields.values(), strict=True)
                yield {name: _as_text(value) for name, value in named if name} | {LINE: line}
        except (msgspec.DecodeError, RecursionError) as error:
            rejected.append(Rejected(line, f"it is not one JSON object ({error})"))


def _as_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return "|".join(map(_as_text, value))
    return msgspec.json.encode(value).decode()
