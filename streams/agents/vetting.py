"""Checks each new run of Redis against Kafka, and has one worker rebuild whatever it has lost.

Each step is stored as it goes, so another worker carries on if this one dies.
"""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

import msgspec

from trodden.models.errors import ServiceError
from trodden.streams.agents.answers import unaccounted
from trodden.streams.agents.retracing import Recall, Relearning
from trodden.streams.learning import Learning
from trodden.streams.store.database import FORMAT, Command, Database
from trodden.streams.store.erasures import Erasures
from trodden.streams.store.locks import exclusively
from trodden.streams.store.parcels import encode
from trodden.streams.store.positions import Position, read_positions
from trodden.streams.store.replica import NO_LESSON, going_on_from
from trodden.streams.store.snapshots import Snapshot, kept_snapshots
from trodden.streams.store.topics import Survey, Topic, survey

_log = logging.getLogger(__name__)


async def vet(database: Database, learning: Learning, erasures: Erasures) -> str:
    """Return the workers' warrant, once Redis holds every commit whose slates Kafka has."""
    if warrant := await database.warrant():
        return warrant
    async with exclusively(database, "rebuild", wait=True):
        return await database.warrant() or await _rebuild(database, learning, erasures)


async def _rebuild(database: Database, learning: Learning, erasures: Erasures) -> str:
    redis, key, run_id = database.redis, database.key, await database.run_id()
    warrant = f"{run_id} {uuid4().hex}"  # which no other worker has
    await redis.set(key("vetted"), warrant)

    async def write(*commands: Command) -> None:
        if not await database.even_if_full(*commands, warrant=warrant):
            raise ServiceError("Redis was lost again while it was being rebuilt.")

    seen = await asyncio.to_thread(survey, database.site)
    terms = database, warrant, seen.ends, learning, erasures
    if not await redis.exists(key("head")):
        kept = await kept_snapshots(database.site)
        snapshot = await asyncio.to_thread(kept[0].opened) if kept else None
        start = _start_at(database, snapshot, seen) if snapshot else []
        await write(("SET", key("format"), FORMAT), ("SET", key("head"), NO_LESSON), *start)
        del kept, snapshot
    if recalling := await redis.get(key("recalling")):
        learned = msgspec.json.decode(recalling, type=dict[str, str])
        await (await Recall.begin(*terms)).run(read_positions(learned, seen.topic_ids, seen.ends))
        await write(("DEL", key("recalling")), *_fill(key("positions"), learned))
    answers = await unaccounted(database, seen.ends)
    if answers:
        _log.warning("Redis has lost the views of %d slates. Learning them again.", len(answers))
        await (await Relearning.begin(*terms)).run(answers)
    await write(("SET", key("vetted"), run_id), *_fill(key("published"), answers.ends))
    if recalling or answers:
        _log.warning("Redis has been rebuilt.")
    return run_id


def _start_at(database: Database, snapshot: Snapshot, seen: Survey) -> list[Command]:
    """Take the model and the counts from a snapshot, and go back to the topics' oldest records."""
    key, starts, forgotten = database.key, dict(snapshot.positions), 0
    for lane, start in seen.starts.items():
        if lane.topic is not Topic.CATALOG and (stored := snapshot.positions.get(str(lane))):
            learned = msgspec.json.decode(stored, type=Position)
            remade = learned.topic_id != seen.topic_ids[lane.topic]
            gone = learned.offset if remade else min(start, learned.offset)
            starts[str(lane)] = encode(Position(learned.topic_id, gone)).decode()
            forgotten += gone
    _log.warning("Redis has been wiped. Rebuilding it from the last snapshot and the topics.")
    if forgotten:
        _log.warning(
            "The topics no longer hold their first %d records. The model has learned them, but "
            "visitors' histories and logins will lack them.",
            forgotten,
        )
    return [
        ("SET", key("recalling"), encode(snapshot.positions).decode()),
        *going_on_from(database, snapshot.lesson_id),
        *_fill(key("positions"), starts),
        *_fill(key("published"), snapshot.published),
        *_fill(key("counts"), snapshot.counts | {"forgotten": str(forgotten)}),
    ]


def _fill(key: str, fields: Mapping[Any, object]) -> list[Command]:
    return [("HSET", key, name, value) for name, value in fields.items()]
