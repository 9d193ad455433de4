"""Reads Parquet into rows of text."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.records.fields import ID_COLUMNS
from trodden.streams.files.formats.records.rows import as_text, record_chunks, usual_paths
from trodden.streams.files.formats.records.sessions import Sessions
from trodden.streams.files.formats.records.trackers import tracker_of
from trodden.streams.files.formats.sources import OpenFile, is_packed
from trodden.streams.files.logs.times import ISO_UTC

_AT_ONCE = 250_000
_RECORDS_AT_ONCE = 20_000


def is_parquet(file: OpenFile) -> bool:
    return file.start.startswith(b"PAR1")


def parquet_chunks(
    file: OpenFile, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    """A row's number stands for its line."""
    path, sessions = file.source, Sessions(columns)
    source = path if isinstance(path, Path) and not is_packed(path) else file.stream.read()
    scan = pl.scan_parquet(source, glob=False)
    first = scan.head(1).collect()
    nested = any("." in it and it not in first.columns for it in columns.chosen.values())
    nested |= any(first.schema.get(it) == pl.Struct for it in usual_paths(columns))
    nested |= any(tracker_of(it) or sessions.lists_in(it) for it in first.iter_rows(named=True))
    if nested or _has_struct_id(first.schema, columns):
        records = (
            it for rows in _slices(scan, _RECORDS_AT_ONCE) for it in rows.iter_rows(named=True)
        )
        events = sessions.unnested(enumerate(records, 1), account)
        yield from record_chunks(events, "Parquet", columns, account)
        return
    names = columns.demanded_of(first.columns)
    account.understood("Parquet", names, first.columns)
    wanted = [pl.nth(at).alias(name) for at, name in enumerate(names) if name]
    for number, rows in enumerate(_slices(scan.select(wanted), _AT_ONCE)):
        lines = pl.int_range(pl.len()) + account.origin + number * _AT_ONCE + 1
        yield pl.DataFrame(list(map(_texts, rows))).with_columns(lines.alias(LINE))


def _has_struct_id(schema: pl.Schema, columns: ColumnNames) -> bool:
    named = zip(columns.matched(schema.names())[0], schema.dtypes(), strict=True)
    return any(name in ID_COLUMNS and it in (pl.Struct, pl.List(pl.Struct)) for name, it in named)


def _slices(scan: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    starts = range(0, scan.select(pl.len()).collect().item(), size)
    return (scan.slice(start, size).collect() for start in starts)


def _texts(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.convert_time_zone("UTC").dt.to_string(ISO_UTC)
    if column.dtype.is_float():  # as which pandas stores whole ids when some are missing
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float():
        # As `as_text` would, but an embedding has too many numbers to take them one by one.
        texts = pl.element().cast(pl.String).str.strip_suffix(".0").fill_null("")
        return column.cast(pl.List(column.dtype.inner)).list.eval(texts).list.join("|")
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, map(as_text, column.to_list()), pl.String)
    return column.cast(pl.String)
