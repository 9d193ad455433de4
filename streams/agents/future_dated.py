"""Recognises repeats of live events that were dated in the future.

An idle visitor tells a repeat only by its time. These events take the time of their arrival, which
is later each time that they are sent, so Redis keeps a hash of each, by the timestamp that it bore.
"""

from collections.abc import Iterable

from xxhash import xxh3_64_hexdigest

from trodden.streams.agents.intake import Entry
from trodden.streams.schemas.events import EventRecord
from trodden.streams.store.redis.database import Database


class FutureDatedEvents:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = set(known)
        self.new: dict[str, int] = {}

    @classmethod
    async def among(cls, database: Database, entries: Iterable[Entry]) -> "FutureDatedEvents":
        timestamps = [_timestamp(entry) for entry in entries if entry.event and entry.event.live]
        if not timestamps:
            return cls()
        key = database.keys.future_dated
        known = await database.redis.zrangebyscore(key, min(timestamps), max(timestamps))
        return cls(map(bytes.decode, known))

    def repeats(self, entry: Entry) -> bool:
        """Whether the event has come before, dated in the future. If it is now, it is noted."""
        event = entry.event
        if not (event and event.live):
            return False
        ahead = _timestamp(entry) > event.time
        if not (ahead or self._known):
            return False
        name = xxh3_64_hexdigest(f"{event.visitor_id}\0{event.id}".encode())
        if name in self._known:
            return True
        if ahead:
            self._known.add(name)
            self.new[name] = _timestamp(entry)
        return False


def _timestamp(entry: Entry) -> int:
    """The time that the event bore, which its ingestion time may have replaced."""
    event, content = entry.event, entry.content
    if event and entry.time == event.ingestion_time and isinstance(content, EventRecord):
        return content.to_event().time
    return entry.time
