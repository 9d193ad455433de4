"""Reads CSV and its kin, whatever the separator and whatever stands above the header."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import ColumnNames, bare
from trodden.streams.files.formats.records.fields import Numbered
from trodden.streams.files.formats.records.rows import record_chunks
from trodden.streams.files.formats.records.snowplow import (
    FIELDS,
    is_enriched_row,
    is_snowplow,
    wanted_fields,
)
from trodden.streams.files.formats.sources import OpenFile

_SEPARATORS = ",;\t|"
_LISTS = "categories", "variants"
_NULLS = "", "NULL", "null", r"\N"
_CELLS_AT_ONCE = 400_000
_MAX_CELL = 1 << 24
_WIDEST = 200  # columns; a pattern for many more is too large to compile


class Header(NamedTuple):
    """A line near the top of a file, cut at one of the separators."""

    line: int
    separator: str
    cells: list[str]
    score: tuple[int, int] = 0, 0  # the higher, the likelier that it is the header


def delimited_chunks(
    file: OpenFile, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    header = find_header(file.head, columns)
    form = "TSV" if header.separator == "\t" else "CSV"
    return chunks_below(header, file.lines(), form, columns, account)


def chunks_below(
    header: Header, lines: Iterable[str], form: str, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    """`lines` are all of the file's."""
    below = _cells_below(header, islice(lines, header.line, None), account)
    if is_snowplow(dict.fromkeys(header.cells)):
        account.formats.add(form)
        yield from record_chunks(_as_records(header, below, columns), form, columns, account)
        return
    names = columns.demanded_of(header.cells)
    account.understood(form, names, header.cells)
    wanted = [pl.nth(at).alias(name) for at, name in enumerate(names) if name]
    for rows in below:
        rows = rows.select(*wanted, pl.col(LINE) + account.origin)
        yield rows.with_columns(map(_as_list, _spaced_lists(names, header)))


def _as_records(
    header: Header, chunks: Iterable[pl.DataFrame], columns: ColumnNames
) -> Iterator[Numbered]:
    places = wanted_fields(header.cells, columns.chosen.values())
    fields, texts = [header.cells[at] for at in places], pl.nth(places).str.strip_chars()
    for rows in chunks:
        cells = rows.select(pl.when(~texts.is_in(_NULLS)).then(texts))
        records = (dict(zip(fields, it, strict=True)) for it in cells.iter_rows())
        yield from zip(rows[LINE], records, strict=True)


def _spaced_lists(names: Sequence[str], header: Header) -> list[str]:
    """A title is a `token_seq` too, but it is no list."""
    pairs = zip(names, header.cells, strict=True)
    return [name for name, it in pairs if name in _LISTS and it.strip().endswith(":token_seq")]


def _as_list(name: str) -> pl.Expr:
    text = pl.col(name).str.strip_chars()
    spaced = text.str.replace_all(" +", "|")
    return (
        pl.when(text.str.contains("[,|]")).then(text.str.replace_all(", *", "|")).otherwise(spaced)
    )


def _cells_below(header: Header, lines: Iterator[str], account: Account) -> Iterator[pl.DataFrame]:
    line, separator, width = header.line + 1, header.separator, len(header.cells)
    while block := list(islice(lines, 1 + _CELLS_AT_ONCE // width)):
        if _is_regular(block, separator, width):
            # A header of our own comes first, or a row that starts like zlib would be inflated.
            text = separator.join(map(str, range(width))) + "\n" + "".join(block)
            cells = pl.read_csv(text.encode(), separator=separator, infer_schema=False)
            rows = cells.with_columns((pl.int_range(pl.len()) + line).alias(LINE))
            line += len(block)
        else:
            rows, line = _row_by_row(block, lines, line, separator, width, account)
        yield rows


def _is_regular(block: Sequence[str], separator: str, width: int) -> bool:
    """Whether each line is one full row, as Polars' far quicker reader needs them to be.

    That reader can neither name a row's line nor go on past a bad one.
    """
    if width > _WIDEST:
        return False
    gap = f"\\x{ord(separator):02x}"
    cell = rf'(?:(?:"[^"\r\n]*")+|[^"\r\n{gap}]*)'
    texts = pl.Series(block, dtype=pl.String)
    full = texts.str.contains(rf"^{cell}(?:{gap}{cell}){{{width - 1}}}(?:\r?\n)?$")
    return (full & texts.str.contains(rf'[^"\s{gap}]')).all()


def _row_by_row(
    block: list[str], more: Iterator[str], first: int, separator: str, width: int, account: Account
) -> tuple[pl.DataFrame, int]:
    """The rows that start in the block, cut or padded to the header's width, and the next line."""
    reader = csv.reader(chain(block, more), delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []  # of all rows in one list, which spares the garbage collector
    starts, line = [], first
    try:
        while reader.line_num < len(block):
            row = next(reader)
            if len(row) > width and "".join(row[width:]).strip():
                reason = f"it has {len(row)} cells, the header {width}"
                account.reject_line(account.origin + line, reason)
            elif "".join(row).strip():
                cells += row if len(row) == width else (row + [""] * width)[:width]
                starts.append(line)
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"the quotes from line {line} on do not match ({error}).") from None
    texts = (pl.Series(str(at), cells[at::width], pl.String) for at in range(width))
    return pl.DataFrame([*texts, pl.Series(LINE, starts, pl.Int64)]), line


def find_header(head: Sequence[str], columns: ColumnNames, separators: str = _SEPARATORS) -> Header:
    """The line that names the most columns, or else the first as wide as the rest."""
    csv.field_size_limit(_MAX_CELL)
    candidates = [
        Header(number, separator, cells)
        for number, line in enumerate(head, 1)
        for separator in separators
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    spellings = {name: set().union(*columns.spellings(name)) for name in columns.names}
    shapes = Counter((it.separator, len(it.cells)) for it in candidates if len(it.cells) > 1)

    def header_score(candidate: Header) -> tuple[int, int]:
        names, width = set(map(bare, candidate.cells)), len(candidate.cells)
        filled = 2 * sum(bool(cell.strip()) for cell in candidate.cells) > width
        known = {name for name in spellings if names & spellings[name]}
        telling = len(known) > 1 or bool(known & {*columns.required, "item_id"})  # or it is chance
        return telling * len(known), filled * shapes[candidate.separator, width]

    best = max((it._replace(score=header_score(it)) for it in candidates), key=lambda it: it.score)
    event = next((it for it in candidates if is_enriched_row(it.cells)), None)
    if event and not best.score[0]:  # Snowplow's stream, as a spreadsheet saves it
        return Header(event.line - 1, event.separator, FIELDS)
    return best
