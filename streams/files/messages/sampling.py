"""Sums up what some records of a topic mean, before any of them is learned."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from aiokafka import ConsumerRecord
from msgspec import Struct, field

from trodden.streams.files.formats.records.fields import paths_in
from trodden.streams.files.logs.columns import OTHER_KINDS
from trodden.streams.files.messages.decoding import BinaryFormatError, fields_of
from trodden.streams.files.messages.events import MessageReader
from trodden.streams.schemas.events import EventRecord

_MOST_FIELDS = 40


class Sample(Struct):
    records: int = 0
    formats: list[str] = []
    fields: list[str] = []  # the first that the records have
    columns: dict[str, list[str]] = {}  # the fields from which each comes
    events: Counter[str] = field(default_factory=Counter)  # by type
    examples: dict[str, EventRecord] = {}  # the last event of each type
    passed_over: Counter[str] = field(default_factory=Counter)
    other_kinds: Counter[str] = field(default_factory=Counter)  # among those, as they are spelled
    not_understood: Counter[str] = field(default_factory=Counter)  # by reason
    binary: int = 0  # among those
    naming_items: int = 0  # views that have more than a URL


def sample_of(reader: MessageReader, messages: Iterable[ConsumerRecord]) -> Sample:
    sample = Sample()
    for message in messages:
        sample.records, row = sample.records + 1, {}
        with suppress(ValueError, RecursionError):  # which reading it raises again
            row = _note_fields(sample, reader, message.value or b"{}")
        try:
            meaning = reader.read(message)
        except ValueError as error:
            sample.not_understood[str(error).rstrip(".")] += 1
            sample.binary += isinstance(error, BinaryFormatError)
            continue
        if isinstance(meaning, str):
            sample.passed_over[meaning] += 1
            sample.other_kinds.update([row["type"][:40]] if meaning == OTHER_KINDS else [])
            continue
        for event in meaning.events:
            kind = str(event.__struct_config__.tag)
            sample.events[kind] += 1
            sample.examples[kind] = event
            sample.naming_items += kind == "view" and bool(row.keys() & {"item_id", "sku"})
    return sample


def _note_fields(sample: Sample, reader: MessageReader, value: bytes) -> dict[str, str]:
    if not (record := fields_of(value)):
        return {}
    sample.fields = [*dict.fromkeys([*sample.fields, *paths_in(record)])][:_MOST_FIELDS]
    (form, sources), row = reader.rows.understood(record), reader.rows.row(record)
    sample.formats = [*dict.fromkeys([*sample.formats, form])]
    for name in (name for name in sources if name in row):
        sample.columns[name] = [*dict.fromkeys([*sample.columns.get(name, ()), sources[name]])]
    return row
