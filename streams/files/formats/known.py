"""The formats that are read, and how each is told from the others by its content."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import Account
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.access_logs.combined import access_chunks, is_access_log
from trodden.streams.files.formats.access_logs.w3c import is_w3c, w3c_chunks
from trodden.streams.files.formats.records.feed import feed_chunks, is_feed
from trodden.streams.files.formats.records.rows import (
    enriched_chunks,
    is_enriched,
    is_json_array,
    is_json_lines,
    json_chunks,
)
from trodden.streams.files.formats.sources import OpenFile
from trodden.streams.files.formats.tabular.delimited import delimited_chunks
from trodden.streams.files.formats.tabular.parquet import is_parquet, parquet_chunks
from trodden.streams.files.formats.tabular.workbook import is_workbook, workbook_chunks

Reader = Callable[[OpenFile, ColumnNames, Account], Iterator[pl.DataFrame]]


class Format(NamedTuple):
    name: str  # as in "it is ..."
    fits: Callable[[OpenFile], bool]
    chunks: Reader
    only_events: bool = False


def _refused(name: str, fits: Callable[[OpenFile], bool], advice: str) -> Format:
    def refuse(*_: object) -> NoReturn:
        raise InputError(f"it is {name}. {advice}")

    return Format(name, fits, refuse)


def _is_avro(file: OpenFile) -> bool:
    return file.start.startswith(b"Obj\x01")


def _is_blank(file: OpenFile) -> bool:
    return not "".join(file.head).strip()


def _no_chunks(file: OpenFile, _: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    if file.source == account.path:  # in a folder it is only a day with no traffic
        raise InputError("the file is empty.")
    return iter(())


# The first that fits is taken. Those that need not be UTF-8 come before any that looks at `head`.
FORMATS = (
    Format("Parquet", is_parquet, parquet_chunks),
    Format("a workbook", is_workbook, workbook_chunks),
    _refused("Avro", _is_avro, "Export it as Parquet, JSON Lines or CSV."),
    Format("an XML feed", is_feed, feed_chunks),
    Format("empty", _is_blank, _no_chunks),
    _refused("one JSON array", is_json_array, "Write an object a line, as `jq -c '.[]'` does."),
    Format("JSON Lines", is_json_lines, json_chunks),
    Format("a W3C access log", is_w3c, w3c_chunks, only_events=True),
    Format("an access log", is_access_log, access_chunks, only_events=True),
    Format("Snowplow's enriched events", is_enriched, enriched_chunks, only_events=True),
    Format("CSV", lambda _: True, delimited_chunks),
)


def chunks_of(file: OpenFile, columns: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    form = next(it for it in FORMATS if it.fits(file))
    if form.only_events and "visitor_id" not in columns.names:
        raise InputError(f"it is {form.name}. Give it to `replay` or `evaluate` as FILE.")
    return form.chunks(file, columns, account)
