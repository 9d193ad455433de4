"""A process's own copy of the model: a snapshot, plus the lessons after it in stream order."""

import asyncio

import msgspec

from models.errors import FormatError, ServiceError
from models.recommend.lesson import Lesson
from models.recommend.model import Model
from models.recommend.rules import Rules
from streams.store.database import Database
from streams.store.ledger import Receipt
from streams.store.snapshots import Snapshot, kept_snapshots

_PAGE = 64  # lessons read at a time

_decode_lesson = msgspec.msgpack.Decoder(Lesson).decode
_decode_moves = msgspec.json.Decoder(dict[str, str]).decode


class BrokenChainError(ServiceError):
    """The next lesson does not continue from the replica's last, so it must be loaded anew."""


class Replica:
    def __init__(self, database: Database, rules: Rules, snapshot: Snapshot | None) -> None:
        self._database = database
        self.model = (
            Model.restored(snapshot.item_ids, snapshot.concepts, snapshot.arrays, rules)
            if snapshot
            else Model(rules)
        )
        self.lesson_id = snapshot.lesson_id if snapshot else "0-0"
        self.positions = snapshot.positions if snapshot else {}
        # A worker learns its own lesson before those that overtake it on the way to the stream.
        # Bounded rows do not commute, so from then on its model differs a little from the others.
        self.drifted = False

    async def catch_up(self, own: str = "", wait_ms: int | None = None) -> None:
        """Follow the new lessons, but for those of the author `own`, which it has learned."""
        redis, stream = self._database.redis, self._database.key("lessons")
        while found := await redis.xread({stream: self.lesson_id}, count=_PAGE, block=wait_ms):
            [(_, entries)] = found
            for lesson_id, fields in entries:
                if fields[b"after"].decode() != self.lesson_id:
                    raise BrokenChainError(f"No lesson in Redis follows {self.lesson_id}.")
                if fields[b"author"].decode() != own:
                    self.model.follow(_decode_lesson(fields[b"lesson"]))
                self.positions |= _decode_moves(fields[b"moves"])
                self.lesson_id = lesson_id.decode()
            if len(entries) < _PAGE:
                return
            wait_ms = None

    def note_commit(self, receipt: Receipt) -> None:
        """The model has learned a lesson itself, which is now in the stream."""
        if receipt.after == self.lesson_id:
            self.lesson_id = receipt.lesson_id
        else:
            self.drifted = True

    def snapshot(self) -> Snapshot:
        """Only for a replica that has done nothing but follow."""
        names = list(self.model.item_ids.values()), list(self.model.concept_names.values())
        return Snapshot(self.lesson_id, self.positions, *names, self.model.buffers())


async def load_replica(database: Database, rules: Rules = Rules()) -> Replica:
    """Start from the newest snapshot that the lessons in Redis continue, or else from nothing."""
    for kept in [*await kept_snapshots(database.site), None]:
        replica = Replica(database, rules, await asyncio.to_thread(kept.opened) if kept else None)
        try:
            await replica.catch_up()
        except BrokenChainError:
            continue
        return replica
    raise FormatError(
        "The lessons in Redis continue a snapshot that Kafka no longer has. Restore Kafka's data, "
        f"or delete the keys {database.key('*')} to learn again from what the topics hold."
    )
