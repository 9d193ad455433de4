"""Checks each new run of Redis against Kafka, and has one worker recover whatever it has lost.

Each step is stored as it goes, so another worker carries on if this one dies.
"""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from trodden.models.errors import ServiceError
from trodden.streams.config.settings import Learning
from trodden.streams.recovery.published import slates_without_commit
from trodden.streams.recovery.reprocessing import Reprocessor
from trodden.streams.recovery.stale import erase_again, is_stale
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.snapshots import Snapshot, kept_snapshots
from trodden.streams.store.kafka.topics import PartitionOffsets, Topic, fetch_offsets
from trodden.streams.store.redis.checkpoint import Position, read_position, read_positions
from trodden.streams.store.redis.database import FORMAT, Command, Database
from trodden.streams.store.redis.deltas import NO_DELTA
from trodden.streams.store.redis.locks import exclusively
from trodden.streams.store.replica import go_over_to, unfinished_rollback

_log = logging.getLogger(__name__)


async def recover(database: Database, learning: Learning, erasures: Erasures) -> str:
    """Return the fencing token, once Redis holds every commit whose slates Kafka has."""
    if fencing_token := await database.fencing_token():
        return fencing_token
    async with exclusively(database, "rebuild", wait=True):
        return await database.fencing_token() or await _recover_alone(database, learning, erasures)


async def _recover_alone(database: Database, learning: Learning, erasures: Erasures) -> str:
    redis, keys, run_id = database.redis, database.keys, await database.run_id()
    fencing_token = f"{run_id} {uuid4().hex}"  # which no other worker has
    await redis.set(keys.fencing_token, fencing_token)

    async def write(*commands: Command) -> None:
        if not await database.even_if_full(*commands, fencing_token=fencing_token):
            raise ServiceError("Redis was lost again while it was being rebuilt.")

    offsets = await asyncio.to_thread(fetch_offsets, database.site)
    reprocessor = Reprocessor(database, learning, erasures, fencing_token, offsets.ends)

    # 1. Start from the newest snapshot if Redis is wiped, has gone back too far or lacks its
    #    rollback.
    head = await redis.get(keys.head)
    if not head or await is_stale(database, head.decode()):
        held = {} if not head else await database.table(keys.positions)
        if held:
            await erase_again(database, erasures)
        kept = await kept_snapshots(database.site)
        snapshot = await asyncio.to_thread(kept[0].decode) if kept else None
        start = _start_at(database, snapshot, offsets, held) if snapshot else []
        await write(("SET", keys.format, FORMAT), ("SET", keys.head, NO_DELTA), *start)
        del kept
    elif snapshot := await unfinished_rollback(database, head.decode()):
        _log.warning("Finishing a rollback of the model.")
        if not snapshot.rollback or snapshot.rollback.after != head.decode():  # commits are lost
            await erase_again(database, erasures)
        await write(*_taken_from(database, snapshot))
    del snapshot

    # 2. Restore the visitors as they were at that snapshot.
    if restoring := await redis.get(keys.restoring):
        learned = msgspec.json.decode(restoring, type=dict[str, str])
        await reprocessor.restore_visitors(read_positions(learned, offsets.topic_ids, offsets.ends))
        await write(("DEL", keys.restoring), *_fill(keys.positions, learned))

    # 3. If any slate in Kafka has lost its commit, apply the topics to their ends.
    slates = await slates_without_commit(database, offsets.ends)
    if slates:
        _log.warning("Redis has lost the views of %d slates. Learning them again.", len(slates))
        await reprocessor.redo_lost_commits(slates)

    # 4. Let all workers write.
    await write(("SET", keys.fencing_token, run_id), *_fill(keys.published, slates.ends))
    if restoring or slates:
        _log.warning("Redis has been rebuilt.")
    return run_id


def _start_at(
    database: Database, snapshot: Snapshot, offsets: PartitionOffsets, held: Mapping[str, str]
) -> list[Command]:
    """Take the model and the counts from a snapshot, and go back to the topics' oldest records.

    Those before the positions that Redis has `held` are in its visitors' states already.
    """
    keys, starts, forgotten = database.keys, dict(snapshot.positions), 0
    for partition, start in offsets.starts.items():
        stored = snapshot.positions.get(str(partition))
        if stored and partition.topic is not Topic.CATALOG:
            learned = msgspec.json.decode(stored, type=Position)
            recreated = learned.topic_id != offsets.topic_ids[partition.topic]
            gone = learned.offset if recreated else min(start, learned.offset)
            own = read_position(held.get(str(partition)), learned.topic_id)
            starts[str(partition)] = encode(replace(own, offset=max(gone, own.offset))).decode()
            forgotten += max(0, gone - own.offset)
    cause = "gone back to an old copy" if held else "been wiped"
    _log.warning("Redis has %s. Rebuilding it from the last snapshot and the topics.", cause)
    if forgotten:
        _log.warning(
            "The topics no longer hold their first %d records. The model has learned them, but "
            "visitors' histories and logins will lack them.",
            forgotten,
        )
    return [
        ("DEL", keys.counts, *map(keys.outbox, starts)),  # Kafka had that output before a snapshot
        *_taken_from(database, snapshot),
        *_fill(keys.positions, starts),
        ("HSET", keys.counts, "forgotten", forgotten),
    ]


def _taken_from(database: Database, snapshot: Snapshot) -> list[Command]:
    """Its model and its counts. The visitors have yet to be brought to its positions."""
    keys = database.keys
    return [
        ("SET", keys.restoring, encode(snapshot.positions).decode()),
        *go_over_to(database, snapshot),
        *_fill(keys.published, snapshot.published),
        *_fill(keys.counts, snapshot.counts),
    ]


def _fill(key: str, fields: Mapping[Any, object]) -> list[Command]:
    return [("HSET", key, name, value) for name, value in fields.items()]
