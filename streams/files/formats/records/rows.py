"""Turns records with named fields, such as JSON Lines, into rows of text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from trodden.models.errors import InputError
from trodden.streams.files.account import LINE, Account
from trodden.streams.files.columns import ColumnNames, among, either
from trodden.streams.files.formats.records.fields import (
    ID_COLUMNS,
    Fields,
    Numbered,
    at_path,
    is_object,
    not_an_object,
    paths_in,
)
from trodden.streams.files.formats.records.sessions import Sessions
from trodden.streams.files.formats.records.snowplow import (
    FIELDS,
    enriched_record,
    is_enriched_header,
    is_enriched_row,
    wanted_fields,
)
from trodden.streams.files.formats.records.trackers import SNOWPLOW, TRACKED, tracker_of
from trodden.streams.files.formats.sources import OpenFile

_AT_ONCE = 50_000


def is_json_array(file: OpenFile) -> bool:
    return bool(re.match(r"\s*\[\s*\{", "".join(file.head)))


def is_json_lines(file: OpenFile) -> bool:
    return any(re.match(r' *\{ *"[^"]', line) for line in file.head)


def json_chunks(file: OpenFile, columns: ColumnNames, account: Account) -> Iterator[pl.DataFrame]:
    events = Sessions(columns).unnested(json_records(file.lines(), account), account)
    return record_chunks(events, "JSON Lines", columns, account)


def is_enriched(file: OpenFile) -> bool:
    """With a header of its columns in another order, it is a table like any other."""
    named = (line for line in file.head if "collector_tstamp" in line.lower())
    events = (line for line in file.head if is_enriched_row(line.split("\t")))
    return any(map(enriched_record, events)) and all(map(is_enriched_header, named))


def enriched_chunks(
    file: OpenFile, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    places = wanted_fields(FIELDS, columns.chosen.values())

    def records() -> Iterator[Numbered]:
        for line, text in enumerate(file.lines(), 1):
            if record := enriched_record(text, places):
                yield line, record
            elif text.strip() and not is_enriched_header(text):
                reason = f"it does not have the {len(FIELDS)} fields of an enriched event"
                account.reject_line(account.origin + line, reason)

    return record_chunks(records(), SNOWPLOW.name, columns, account)


def json_records(lines: Iterable[str], account: Account) -> Iterator[Numbered]:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for line, text in enumerate(lines, 1):
        try:
            if text.strip():
                yield line, decode(text.rstrip().removesuffix(","))
        except (msgspec.DecodeError, RecursionError) as error:
            account.reject_line(account.origin + line, not_an_object(error))


def record_chunks(
    records: Iterable[Numbered], form: str, columns: ColumnNames, account: Account
) -> Iterator[pl.DataFrame]:
    paths = {name: path for name, path in columns.chosen.items() if path}
    unseen, nested = set(paths.values()), usual_paths(columns)
    trackers = set[int]()

    @lru_cache(1024)
    def renamed(fields: tuple[str, ...]) -> list[str]:
        names, doubts = columns.matched(fields)
        if doubts:  # then say what is missing too, though other records may have it
            columns.require(names, fields, doubts)
        account.understood(form, names, fields)
        unseen.difference_update(paths.get(name) for name in names)
        return names

    def row(line: int, record: Fields) -> dict[str, str | int]:
        if not account.fields:
            account.fields = list(paths_in(record))
        if tracker := tracker_of(record):
            if id(tracker) not in trackers:
                trackers.add(id(tracker))
                sources = tracker.sources | paths
                account.understood(tracker.name, sources, sources.values())
            chosen = {name: tracker.value_at(record, it) for name, it in columns.chosen.items()}
            unseen.difference_update(paths.get(name) for name in _present(chosen))
            named = (tracker.read(record) | chosen | {TRACKED: "yes"}).items()
        else:
            if paths:
                record |= _present({path: at_path(record, path) for path in paths.values()})
            if not nested.keys().isdisjoint(record):
                record = _flattened(record, nested)
            named = dict(zip(renamed(tuple(record)), record.values(), strict=True)).items()
        cells = {name: it if type(it) is str else _cell(name, it) for name, it in named if name}
        return cells | {LINE: account.origin + line}

    def usable() -> Iterator[dict[str, str | int]]:
        for line, record in records:
            try:
                yield row(line, record)
            except (ValueError, RecursionError) as error:
                account.reject_line(account.origin + line, str(error))

    rows = usable()
    while chunk := list(islice(rows, _AT_ONCE)):
        yield pl.DataFrame(chunk, infer_schema_length=None)
    if unseen:
        raise InputError(
            f"there is no column {either(sorted(unseen))} in any record"
            f"{among(account.fields, ', whose fields include ')}. Correct --column."
        )


def _cell(name: str, value: object) -> str:
    if name in ID_COLUMNS and is_object(value):
        raise ValueError(f"its {name} is an object. Choose a field with --column {name}=NAME.FIELD")
    return as_text(value)


def _present(values: Fields) -> Fields:
    """False and zero are values too, as of a consent or a price."""
    return {name: it for name, it in values.items() if it not in (None, "")}


def usual_paths(columns: ColumnNames) -> dict[str, list[str]]:
    """The usual names that are paths, such as `request.uri`, by the field in which they start."""
    paths = defaultdict(list)
    for name in " ".join(chain(*columns.usual.values())).split():
        if "." in name:
            paths[name.partition(".")[0]].append(name)
    return dict(paths)


def _flattened(record: Fields, paths: Mapping[str, list[str]]) -> Fields:
    """Replace each object in which some of the paths lead somewhere by the values at their ends."""
    for parent in paths.keys() & record.keys():
        if isinstance(record[parent], dict):
            found = {
                path: it for path in paths[parent] if (it := at_path(record, path)) is not None
            }
            if found:
                del record[parent]
                record |= found
    return record


def as_text(value: object) -> str:
    if type(value) is int:
        return str(value)
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return "|".join(map(as_text, value))
    return msgspec.json.encode(value).decode().strip('"')
