"""A process's own copy of the model: a snapshot, plus the deltas after it in stream order."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import asdict

from trodden.models.errors import FormatError, ServiceError
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.model.model import Model
from trodden.streams.store.kafka.snapshots import Snapshot, is_before, kept_snapshots, order_of
from trodden.streams.store.outages import UnreachableError
from trodden.streams.store.redis.checkpoint import CommitResult
from trodden.streams.store.redis.database import Command, Database, as_text
from trodden.streams.store.redis.deltas import NO_DELTA, delta_in

ROLLBACKS = "rollbacks"  # a counter

_PAGE = 64  # deltas read at a time
_TIME_SLICE = 0.005  # seconds of following, after which any requests that wait come first


class BrokenChainError(ServiceError):
    """The next delta does not continue from the replica's last, so it must be loaded anew."""


class StaleRedisError(UnreachableError):
    """Redis has gone back to before the snapshots, and a worker has yet to recover it."""


def reset_stream(database: Database, delta_id: str) -> list[Command]:
    """Empty the stream. Later deltas get greater ids than this one, whatever the clock says."""
    head, deltas = database.keys.head, database.keys.deltas
    return [
        ("SET", head, delta_id),
        ("DEL", deltas),
        ("XADD", deltas, "MAXLEN", 0, delta_id, "", ""),
    ]


def go_over_to(database: Database, snapshot: Snapshot) -> list[Command]:
    """Make every replica load this snapshot, and refuse each batch that was learned before."""
    keys, rollback = database.keys, snapshot.rollback
    if rollback is None:
        return [("DEL", keys.owners), *reset_stream(database, snapshot.delta_id)]
    entry = "after", rollback.after, "rollback", rollback.point, "restores", rollback.restores
    return [
        ("DEL", keys.owners),
        ("XADD", keys.deltas, snapshot.delta_id, *entry),
        ("SET", keys.head, snapshot.delta_id),
        ("HINCRBY", keys.counts, "backlog", 1),  # so that even a quiet site trims its snapshots
        ("HSET", keys.counts, ROLLBACKS, snapshot.counts[ROLLBACKS]),
    ]


async def unfinished_rollback(database: Database, head: str) -> Snapshot | None:
    """The newest snapshot, if it has a rollback that Redis lacks and Redis has not gone past it."""
    kept = await kept_snapshots(database.site)
    if not kept or order_of(kept[0].delta_id) <= order_of(head):
        return None
    snapshot = await asyncio.to_thread(kept[0].decode)
    known = (await database.counts()).get(ROLLBACKS, 0)
    return snapshot if int(snapshot.counts.get(ROLLBACKS, 0)) > known else None


class Replica:
    def __init__(
        self,
        database: Database,
        config: LearnerConfig,
        snapshot: Snapshot | None,
        only_serving: bool = False,
    ) -> None:
        self._database = database
        new_model = partial(Model.restored, snapshot) if snapshot else Model
        self.model = new_model(config, only_serving)
        self.delta_id = snapshot.delta_id if snapshot else NO_DELTA
        self.base: tuple[int, str] | None = None  # its snapshot's offset and delta id
        # A worker learns its own delta before those that overtake it on the way to the stream.
        # Their order matters a little, so from then on its counts differ from the others'.
        self.drifted, self.loaded = False, time.monotonic()

    async def catch_up(self, own: str = "", wait_ms: int | None = None) -> None:
        """Follow the new deltas, but for those of the author `own`, which it has learned."""
        while True:
            pipeline = self._database.redis.pipeline(transaction=False)
            head, found = await self._queue_reads(pipeline, count=_PAGE, block=wait_ms).execute()
            if await self._follow(head, found, own) < _PAGE:
                return
            wait_ms = None

    def reconfigure(self, config: LearnerConfig) -> None:
        """Go on with other rewards or in another mode. The policy must stay the same."""
        self.model.config = config
        self.model.workspace.buffers["config"] = config.encoded()

    def note_commit(self, result: CommitResult) -> None:
        """The model has learned a delta itself, which is now in the stream."""
        if result.after == self.delta_id:
            self.delta_id = result.delta_id
        else:
            self.drifted = True

    async def snapshot(self, *also: Command, used_up: bool = False) -> Snapshot | None:
        """Catch up, and add what Redis held at that delta. None if it is empty or lacks visitors.

        Only for a replica that has done nothing but follow. `also` runs at that very delta.
        """
        keys = self._database.keys
        transaction = self._queue_reads(self._database.redis.pipeline()).exists(keys.restoring)
        for key in keys.positions, keys.counts, keys.published:
            transaction.hgetall(key)
        for command in also:
            transaction.execute_command(*command)
        head, found, restoring, *tables = await transaction.execute()
        if restoring or head in (None, NO_DELTA.encode()):
            return None
        await self._follow(head, found, "")
        positions, counts, published = map(as_text, tables[:3])
        model = asdict(await asyncio.to_thread(self.model.stored, used_up=used_up))
        return Snapshot(
            **model, delta_id=self.delta_id, positions=positions, counts=counts, published=published
        )

    def _queue_reads(self, pipeline: Any, **limits: int | None) -> Any:
        keys = self._database.keys
        return pipeline.get(keys.head).xread({keys.deltas: self.delta_id}, **limits)

    async def _follow(self, head: bytes | None, found: list[Any], own: str) -> int:
        if head and not found and head.decode() != self.delta_id:
            raise BrokenChainError(f"Redis has lost the model delta {self.delta_id}.")
        entries, began = found[0][1] if found else [], time.monotonic()
        for delta_id, fields in entries:
            if fields[b"after"].decode() != self.delta_id:
                raise BrokenChainError(f"No model delta in Redis follows {self.delta_id}.")
            if b"rollback" in fields:
                raise BrokenChainError("The model has been rolled back.")
            if fields[b"author"].decode() != own:
                self.model.apply(delta_in(fields))
            self.delta_id = delta_id.decode()
            if time.monotonic() > began + _TIME_SLICE:
                await asyncio.sleep(0)
                began = time.monotonic()
        return len(entries)


async def load_replica(
    database: Database, config: LearnerConfig = LearnerConfig(), *, only_serving: bool = False
) -> Replica:
    """Start from the newest snapshot that the deltas in Redis continue, or else from nothing."""
    for _ in range(2):  # Redis may be trimmed or wiped meanwhile
        before = await database.redis.get(database.keys.head)  # which a recovery may then move on
        snapshots = await kept_snapshots(database.site)
        for kept in [*snapshots, None]:
            snapshot = await asyncio.to_thread(kept.decode) if kept else None
            if kept:
                kept.data.clear()  # which makes room for the model
            replica = await asyncio.to_thread(Replica, database, config, snapshot, only_serving)
            replica.base = (kept.offset, kept.delta_id) if kept else None
            with suppress(BrokenChainError):
                await replica.catch_up()
                return replica
    heads = filter(None, (before, await database.redis.get(database.keys.head)))
    if any(is_before(it.decode(), snapshots) for it in heads):
        raise StaleRedisError("Redis is older than the snapshots. A worker will rebuild it.")
    raise FormatError(
        "The model in Redis continues a snapshot that Kafka no longer has. Restore Kafka's data, "
        f"or delete the keys {database.keys.pattern()} to learn again from what the topics hold."
    )
