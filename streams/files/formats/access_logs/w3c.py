"""Reads the W3C extended log format, in which IIS and CloudFront write their requests."""

from collections.abc import Iterator, Sequence
from itertools import islice
from urllib.parse import unquote

import polars as pl

from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.sources import OpenFile

_AT_ONCE = 50_000
_DIRECTIVE = "#Fields:"
_CELL = r'"(?:[^"]|"")*"|\S+'
_PADDING = " \t\r\n\0\ufeff"  # IIS fills the rest of a log that it is writing with zeros


def is_w3c(file: OpenFile) -> bool:
    return any(line.startswith(_DIRECTIVE) for line in file.head)


def w3c_chunks(file: OpenFile, columns: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    """A server names its fields again each time that it starts, and they may have changed."""
    remaining, first, header = file.lines(), account.origin + 1, ""
    while chunk := list(islice(remaining, _AT_ONCE)):
        lines = pl.DataFrame({"text": pl.Series(chunk).str.strip_chars(_PADDING)})
        text = pl.col("text")
        named = pl.when(text.str.starts_with(_DIRECTIVE)).then(text).forward_fill()
        lines = lines.with_columns(
            (pl.int_range(pl.len()) + first).alias(LINE), header=named.fill_null(pl.lit(header))
        )
        first, header = first + len(chunk), lines["header"][-1]
        entries = lines.remove(text.str.starts_with("#") | (text == ""))
        for (directive,), alike in entries.group_by("header", maintain_order=True):
            if fields := str(directive).removeprefix(_DIRECTIVE).split():
                yield _requests(alike, fields, columns, account)
            else:
                for line in alike[LINE]:
                    account.reject_line(line, f"no line {_DIRECTIVE} comes before it")


def _requests(
    entries: pl.DataFrame, fields: Sequence[str], columns: ColumnNames, account: Account
) -> pl.DataFrame:
    names = columns.demanded_of(fields)
    account.understood("W3C log", names, fields)
    entries = entries.select(LINE, cells=_cells(entries["text"], len(fields)))
    is_whole = pl.col("cells").list.len() == len(fields)
    for line in entries.remove(is_whole)[LINE]:
        account.reject_line(line, f"it does not have the {len(fields)} fields of {_DIRECTIVE}")
    rows = entries.filter(is_whole).select(
        LINE,
        *(
            pl.col("cells").list.get(at).str.strip_prefix('"').str.strip_suffix('"').alias(name)
            for at, name in enumerate(names)
            if name
        ),
    )
    if "x-edge-location" in fields:  # CloudFront encodes a URL that is encoded already
        targets = {"url", "url_query", "user_agent"} & {*names}
        rows = rows.with_columns(pl.col(targets).str.replace_all("%25([[:xdigit:]]{2})", "%$1"))
    if "user_agent" in names:
        agents = {it: _agent(it) for it in rows["user_agent"].unique()}
        rows = rows.with_columns(pl.col("user_agent").replace(agents))
    return rows


def _cells(texts: pl.Series, width: int) -> pl.Series:
    """Few lines have quoted spaces, and finding those is slow."""
    cells = texts.str.split("\t" if "\t" in texts[0] else " ")
    irregular = cells.list.len() != width
    if not irregular.any():
        return cells
    return texts.set(~irregular, "").str.extract_all(_CELL).zip_with(irregular, cells)


def _agent(text: str) -> str:
    """As the browser sent it. CloudFront writes a space as %20, and IIS as a plus."""
    return unquote(text) if "%20" in text or " " in text else text.replace("+", " ")
