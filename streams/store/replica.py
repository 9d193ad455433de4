"""A process's own copy of the model: a snapshot, plus the lessons after it in stream order."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import msgspec

from trodden.models.errors import FormatError, ServiceError
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.model import Model
from trodden.models.recommend.rules import Rules
from trodden.streams.store.database import Command, Database, as_text
from trodden.streams.store.ledger import Receipt
from trodden.streams.store.snapshots import Snapshot, kept_snapshots

NO_LESSON = "0-0"

_PAGE = 64  # lessons read at a time
_TURN = 0.005  # seconds of following, after which any requests that wait come first

_decode_lesson = msgspec.msgpack.Decoder(Lesson).decode


class BrokenChainError(ServiceError):
    """The next lesson does not continue from the replica's last, so it must be loaded anew."""


def order_of(lesson_id: str) -> tuple[int, ...]:
    return tuple(map(int, lesson_id.split("-")))


def going_on_from(database: Database, lesson_id: str) -> list[Command]:
    """Empty the stream. Later lessons get greater ids than this one, whatever the clock says."""
    head, lessons = database.key("head"), database.key("lessons")
    return [
        ("SET", head, lesson_id),
        ("DEL", lessons),
        ("XADD", lessons, "MAXLEN", 0, lesson_id, "", ""),
    ]


class Replica:
    def __init__(self, database: Database, rules: Rules, snapshot: Snapshot | None) -> None:
        self._database = database
        self.model = (
            Model.restored(snapshot.item_ids, snapshot.concepts, snapshot.arrays, rules)
            if snapshot
            else Model(rules)
        )
        self.lesson_id = snapshot.lesson_id if snapshot else NO_LESSON
        self.base: tuple[int, str] | None = None  # its snapshot's offset and lesson id
        # A worker learns its own lesson before those that overtake it on the way to the stream.
        # Bounded rows do not commute, so from then on its model differs a little from the others.
        self.drifted, self.loaded = False, time.monotonic()

    async def catch_up(self, own: str = "", wait_ms: int | None = None) -> None:
        """Follow the new lessons, but for those of the author `own`, which it has learned."""
        while True:
            pipeline = self._database.redis.pipeline(transaction=False)
            head, found = await self._ask(pipeline, count=_PAGE, block=wait_ms).execute()
            if await self._follow(head, found, own) < _PAGE:
                return
            wait_ms = None

    def note_commit(self, receipt: Receipt) -> None:
        """The model has learned a lesson itself, which is now in the stream."""
        if receipt.after == self.lesson_id:
            self.lesson_id = receipt.lesson_id
        else:
            self.drifted = True

    async def snapshot(self, *also: Command) -> Snapshot | None:
        """Catch up, and add what Redis held at that lesson. None if it is empty or lacks visitors.

        Only for a replica that has done nothing but follow. `also` runs at that very lesson.
        """
        key = self._database.key
        transaction = self._ask(self._database.redis.pipeline()).exists(key("recalling"))
        for name in "positions", "counts", "published":
            transaction.hgetall(key(name))
        for command in also:
            transaction.execute_command(*command)
        head, found, recalling, *tables = await transaction.execute()
        if recalling or head in (None, NO_LESSON.encode()):
            return None
        await self._follow(head, found, "")
        positions, counts, published = map(as_text, tables[:3])
        names = list(self.model.item_ids.values()), list(self.model.concept_names.values())
        arrays = await asyncio.to_thread(self.model.buffers)
        return Snapshot(self.lesson_id, positions, *names, arrays, counts, published)

    def _ask(self, pipeline: Any, **limits: int | None) -> Any:
        key = self._database.key
        return pipeline.get(key("head")).xread({key("lessons"): self.lesson_id}, **limits)

    async def _follow(self, head: bytes | None, found: list[Any], own: str) -> int:
        if head and not found and head.decode() != self.lesson_id:
            raise BrokenChainError(f"Redis has lost the lesson {self.lesson_id}.")
        entries, turn = found[0][1] if found else [], time.monotonic()
        for lesson_id, fields in entries:
            if fields[b"after"].decode() != self.lesson_id:
                raise BrokenChainError(f"No lesson in Redis follows {self.lesson_id}.")
            if fields[b"author"].decode() != own:
                self.model.follow(_decode_lesson(fields[b"lesson"]))
            self.lesson_id = lesson_id.decode()
            if time.monotonic() > turn + _TURN:
                await asyncio.sleep(0)
                turn = time.monotonic()
        return len(entries)


async def load_replica(database: Database, rules: Rules = Rules()) -> Replica:
    """Start from the newest snapshot that the lessons in Redis continue, or else from nothing."""
    for _ in range(2):  # Redis may be trimmed or wiped meanwhile
        for kept in [*await kept_snapshots(database.site), None]:
            snapshot = await asyncio.to_thread(kept.opened) if kept else None
            replica = await asyncio.to_thread(Replica, database, rules, snapshot)
            replica.base = (kept.offset, kept.lesson_id) if kept else None
            with suppress(BrokenChainError):
                await replica.catch_up()
                return replica
    raise FormatError(
        "The lessons in Redis continue a snapshot that Kafka no longer has. Restore Kafka's data, "
        f"or delete the keys {database.key('*')} to learn again from what the topics hold."
    )
