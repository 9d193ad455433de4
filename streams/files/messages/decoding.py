"""Turns the bytes of a Kafka record into named fields, or says what they are instead."""

from codecs import BOM_UTF8
from typing import Any

import msgspec

from trodden.streams.files.formats.records.fields import Fields, not_an_object
from trodden.streams.files.formats.records.snowplow import enriched_record

_FRAME = 5  # bytes before a record that a schema registry describes: a zero and the schema's id
_AVRO = b"Obj\x01", b"\xc3\x01"  # a container, and a single object
_THRIFT = b"\x0b\x00\x64"  # the first field of what Snowplow's collector writes
_CONTROL = frozenset(range(32)) - set(b"\t\r\n")

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class BinaryFormatError(ValueError):
    """No mapping would make such records readable."""


def fields_of(value: bytes) -> Fields:
    try:
        record = _decode(value) if value[0] == ord("{") else _other(value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(not_an_object(error)) from None
    is_wrapped = len(record) == 2 and "schema" in record  # as Kafka Connect's converter writes it
    return payload if is_wrapped and isinstance(payload := record.get("payload"), dict) else record


def _other(value: bytes) -> Fields:
    if b"\t" in value and (record := enriched_record(value.decode(errors="replace"))):
        return record
    is_framed = value[0] == 0
    text = value[_FRAME * is_framed :].removeprefix(BOM_UTF8).lstrip()
    if not _CONTROL.isdisjoint(text[:200]) or (is_framed and not text.startswith(b"{")):
        raise BinaryFormatError(
            f"it is {_binary_format(value)}. Trodden reads only JSON and Snowplow's enriched TSV: "
            "have the events converted into a topic of JSON"
        )
    return _decode(text)


def _binary_format(value: bytes) -> str:
    """Without their schemas, only a header tells the two apart."""
    if value.startswith(_AVRO):
        return "Avro"
    if value.startswith(_THRIFT):
        return "Thrift, as Snowplow's events are before they are enriched"
    return "Avro or Protobuf" if value[0] == 0 else "binary, such as Avro or Protobuf"
