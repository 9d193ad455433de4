"""Reads only the sightings out of the stream of lessons."""

import logging
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from models.arrays import Array
from models.monitoring.sightings import Sightings
from streams.events import Source
from streams.store.database import Database
from streams.store.replica import NO_LESSON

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


def _joined(parts: tuple[Sightings, ...], times: tuple[int, ...]) -> Sighted:
    return Sighted(Sightings.joined(parts), np.repeat(times, [len(it.views) for it in parts]))
