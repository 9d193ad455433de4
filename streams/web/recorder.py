"""Takes events into Kafka in the order they come, without making a page wait for it.

Kafka writes one partition after another to disk before it confirms, which takes many times as long
as a slate. So a served view counts as recorded once Redis has it too, and follows in a batch.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from trodden.streams.schemas.events import EventRecord
from trodden.streams.store.kafka.producer import Producer, RecordBatches, addressed_home, joined
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.outbox import add_to_inbox, remove_from_inbox
from trodden.streams.web.round_trips import SERVER_TIMEOUT, CircuitBreaker, MicroBatcher

_KAFKA_WAIT = 0.5  # seconds that a page can spare, and that a view may be on its way
# Seconds between batches, which grow with each view of the last: the busier, the fewer.
_LINGER, _LINGER_FOR_EACH, _LONGEST_LINGER = 0.012, 0.0007, 0.05
_REMOVED_TOGETHER = 64  # entries of a busy inbox, since pages wait while Redis writes to its disk


class _InboxEntry(NamedTuple):
    entry_id: bytes
    batches: RecordBatches
    time: float


class Recorder:
    def __init__(
        self, database: Database, dedicated: Database, producer: Producer, redis: CircuitBreaker
    ) -> None:
        self._database, self._dedicated, self._producer = database, dedicated, producer
        self._redis, self._kafka = redis, CircuitBreaker(_KAFKA_WAIT)
        self._batcher = MicroBatcher(self._send)
        self._unsent, self._sent = list[_InboxEntry](), list[bytes]()
        self._deposited = asyncio.Event()

    async def record(self, events: Sequence[EventRecord]) -> None:
        """Return once Kafka has the events."""
        await self._batcher.join(addressed_home(self._database.site, Topic.EVENTS, events))

    async def try_to_record(self, *events: EventRecord) -> bool:
        """Whether Kafka confirmed them in time. If not, they may still arrive."""
        return (await self._kafka.call(self.record(events)))[1]

    async def try_to_deposit(self, views: Sequence[EventRecord]) -> bool:
        """Whether Redis has taken them in time, and they are on their way to Kafka."""
        now, batches = time.monotonic(), addressed_home(self._database.site, Topic.EVENTS, views)
        if self._unsent and self._unsent[0].time < now - _KAFKA_WAIT:  # Kafka is away
            return False
        entry_id, _ = await self._redis.call(add_to_inbox(self._dedicated, batches))
        if entry_id:
            self._unsent.append(_InboxEntry(entry_id, batches, now))
            self._deposited.set()
        return bool(entry_id)

    async def keep_sending(self) -> None:
        while True:
            await self._deposited.wait()
            views = sum(len(records) for it in self._unsent for records in it.batches.values())
            next_at = time.monotonic() + min(_LINGER + _LINGER_FOR_EACH * views, _LONGEST_LINGER)
            await self.record([])
            if not self._unsent or len(self._sent) >= _REMOVED_TOGETHER:
                await self._remove_sent()
            await asyncio.sleep(next_at - time.monotonic())

    async def flush(self) -> None:
        await self.record([])
        await self._remove_sent()

    async def _remove_sent(self) -> None:
        if not self._unsent:
            self._deposited.clear()
        sent, self._sent = self._sent, []
        if sent:
            await remove_from_inbox(self._database, sent)

    async def _send(self, groups: list[RecordBatches]) -> None:
        entries = self._unsent.copy()
        async with asyncio.timeout(SERVER_TIMEOUT):
            await self._producer.send(joined([*(it.batches for it in entries), *groups]))
        del self._unsent[: len(entries)]
        self._sent += (it.entry_id for it in entries)
