"""Reads the sightings out of the stream of lessons, and says up to when they are complete."""

import asyncio
import logging
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from trodden.models.arrays import Array
from trodden.models.monitoring.sightings import Sightings
from trodden.models.recommend.step import END_OF_TIME
from trodden.streams.events import Source
from trodden.streams.store.database import Database
from trodden.streams.store.positions import read_positions
from trodden.streams.store.replica import NO_LESSON
from trodden.streams.store.topics import SOURCES, survey

ENOUGH = 100_000  # views for one call

_PAGE = 64  # lessons read at a time

_log = logging.getLogger(__name__)


class _Lesson(msgspec.Struct):
    sightings: Sightings


_decode = msgspec.msgpack.Decoder(_Lesson).decode


class Sighted(NamedTuple):
    sightings: Sightings
    learned: Array  # when each view was, in epoch milliseconds


async def sighted_after(database: Database, lesson_id: str) -> tuple[str, dict[Source, Sighted]]:
    """The id of the last lesson read, and what was seen up to it."""
    parts, views = defaultdict[Source, list[tuple[Sightings, int]]](list), 0
    while views < ENOUGH:
        entries = await database.redis.xrange(database.key("lessons"), f"({lesson_id}", count=_PAGE)
        for entry_id, fields in entries:
            if lesson_id not in (fields[b"after"].decode(), NO_LESSON):
                _log.warning(
                    "The history has a gap, since lessons were trimmed before it was kept."
                )
            lesson_id, seen = entry_id.decode(), _decode(fields[b"lesson"]).sightings
            if seen.packed_views or seen.packed_searches:
                committed = int(lesson_id.partition("-")[0])
                parts["live" if seen.live else "replay"].append((seen, committed))
                views += len(seen.views)
        if len(entries) < _PAGE:
            break
    return lesson_id, {source: _joined(*zip(*it, strict=True)) for source, it in parts.items()}


async def horizons(database: Database) -> dict[Source, int]:
    """The time up to which all workers have applied their events. One may be far ahead."""
    reached = dict.fromkeys(SOURCES.values(), END_OF_TIME)
    if len(set((await database.table("owners")).values())) > 1:
        topics = await asyncio.to_thread(survey, database.site)
        positions = read_positions(await database.table("positions"), topics.topic_ids, topics.ends)
        for topic, source in SOURCES.items():
            behind = (
                it.clock % END_OF_TIME  # which is that of an earlier replay's end
                for lane, it in positions.items()
                if lane.topic is topic and it.offset < topics.ends[lane]
            )
            reached[source] = min(behind, default=END_OF_TIME)
    return reached


def _joined(parts: tuple[Sightings, ...], times: tuple[int, ...]) -> Sighted:
    return Sighted(Sightings.joined(parts), np.repeat(times, [len(it.views) for it in parts]))
