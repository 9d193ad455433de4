"""Understands a fetched record, or says why it cannot."""

from functools import cache
from typing import TypeAlias

import msgspec
from aiokafka import ConsumerRecord

from models.recommend.event import Event
from streams.events import (
    Choice,
    DeadLetter,
    Happening,
    Item,
    LoggedView,
    ReplayEnd,
    complaint,
    events_beside,
)
from streams.store.topics import Topic

MAX_EVENT_BYTES = 64 * 1024

Content: TypeAlias = Happening | ReplayEnd | Item | DeadLetter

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
    records = {Topic.EVENTS: events, Topic.REPLAY: events | ReplayEnd, Topic.CATALOG: Item}
    return msgspec.json.Decoder(records[topic])


def understand(
    topic: Topic, records: list[ConsumerRecord], deeds: tuple[str, ...] = ()
) -> list[Entry]:
    decode, live, entries = _decoder(topic, deeds).decode, topic is Topic.EVENTS, []
    for record in records:
        value = record.value or b""
        try:
            if len(value) > MAX_EVENT_BYTES and topic is not Topic.CATALOG:
                raise ValueError(f"The event is larger than {MAX_EVENT_BYTES // 1024} KiB")
            content = decode(value)
        except (ValueError, RecursionError) as error:
            content = dead_letter(record, complaint(error))
        if isinstance(content, Happening):
            event = content.heard(record.timestamp if live else None)
            if isinstance(content, LoggedView) and isinstance(content.served, Choice):
                event.served = [item.item_id for item in content.served.items]
            entries.append(Entry(record, content, event, event.time))
        else:
            entries.append(Entry(record, content))
    return entries
