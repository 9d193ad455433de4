"""Understands a fetched record, or says why it cannot."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import msgspec
from aiokafka import ConsumerRecord

from models.recommend.event import Event, Served
from streams.events import (
    Choice,
    DeadLetter,
    Erase,
    Happening,
    LoggedView,
    ReplayEnd,
    complaint,
    events_beside,
)
from streams.items import BLOCK_PREFIX, Item
from streams.store.topics import Topic

MAX_EVENT_BYTES = 64 * 1024


class Deletion(NamedTuple):
    item_id: str


class Blocking(NamedTuple):
    item_id: str
    blocked: bool


Content: TypeAlias = Happening | ReplayEnd | Item | Deletion | Blocking | DeadLetter

_QUOTED_BYTES = 4096


class Entry(msgspec.Struct, gc=False):
    record: ConsumerRecord
    content: Content
    event: Event | None = None  # the content as the learner takes it
    time: int = -1  # what is not an event has no reason to wait for any other lane


def dead_letter(record: ConsumerRecord, reason: str) -> DeadLetter:
    quoted = (record.value or b"")[:_QUOTED_BYTES].decode(errors="backslashreplace")
    return DeadLetter(reason[:_QUOTED_BYTES], record.topic, record.partition, record.offset, quoted)


@cache
def _decoder(topic: Topic, deeds: tuple[str, ...]) -> msgspec.json.Decoder[Content]:
    events = events_beside(LoggedView, deeds)
    records = {Topic.EVENTS: events | Erase, Topic.REPLAY: events | ReplayEnd, Topic.CATALOG: Item}
    return msgspec.json.Decoder(records[topic])


def _from_catalogue(record: ConsumerRecord, decode: Callable[[bytes], Content]) -> Content:
    key = record.key or b""
    if key.startswith(BLOCK_PREFIX):
        return Blocking(key.removeprefix(BLOCK_PREFIX).decode(), record.value is not None)
    if record.value is None:
        return Deletion(key.decode())
    if isinstance(item := decode(record.value), Item) and item.item_id.encode() != key:
        raise ValueError("An item's key must be its item_id")
    return item


def understand(
    topic: Topic, records: list[ConsumerRecord], deeds: tuple[str, ...] = ()
) -> list[Entry]:
    decode, live, entries = _decoder(topic, deeds).decode, topic is Topic.EVENTS, []
    for record in records:
        value = record.value or b""
        try:
            if len(value) > MAX_EVENT_BYTES and topic is not Topic.CATALOG:
                raise ValueError(f"The event is larger than {MAX_EVENT_BYTES // 1024} KiB")
            content = _from_catalogue(record, decode) if topic is Topic.CATALOG else decode(value)
        except (ValueError, RecursionError) as error:
            content = dead_letter(record, complaint(error))
        if isinstance(content, Happening) and content.consent is not False:
            event = content.heard(record.timestamp if live else None)
            if isinstance(content, LoggedView) and isinstance(content.served, Choice):
                served = content.served
                items = [item.item_id for item in served.items]
                event.served = Served(items, served.explored, served.shown, served.held_out)
            entries.append(Entry(record, content, event, event.time))
        else:
            entries.append(Entry(record, content))
    return entries
