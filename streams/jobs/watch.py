"""Follows what all the workers see, to keep its history and raise the alarms for shifts."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import msgspec
import numpy as np

from trodden.models.errors import ServiceError
from trodden.models.monitoring.history import columns_of
from trodden.models.monitoring.shifts.detector import Shift, ShiftDetector
from trodden.models.monitoring.sightings import Sightings
from trodden.streams.alarms import Alarm
from trodden.streams.events import Source, milliseconds_now, moment
from trodden.streams.store.alarms import note_alarms
from trodden.streams.store.database import Database
from trodden.streams.store.history import History, note_recommended
from trodden.streams.store.replica import NO_LESSON
from trodden.streams.store.sighted import ENOUGH, Sighted, horizons, sighted_after
from trodden.streams.store.topics import SOURCES

_INTERVAL = 1  # seconds
_MOST_WAITING = 20_000  # views; a replay's lead over its slowest worker is less


class _Lookout:
    """Shows one source's views to its detector in order of time, whichever worker is ahead."""

    def __init__(self, source: Source, stored: Mapping[bytes, bytes]) -> None:
        self._source, waiting = source, stored.get(f"{source}:waiting".encode())
        self._detector = ShiftDetector(stored.get(source.encode()))
        self.waiting = msgspec.msgpack.decode(waiting, type=Sightings) if waiting else Sightings()

    def look(self, sighted: Sighted | None, horizon: int) -> list[Alarm]:
        seen = Sightings.joined([self.waiting, sighted.sightings] if sighted else [self.waiting])
        due, self.waiting = seen.parted(horizon, _MOST_WAITING)
        return [_alarm(shift, self._source) for shift in self._detector.observe(due)]

    def stored(self) -> dict[str, bytes]:
        waiting = msgspec.msgpack.encode(self.waiting)
        return {self._source: self._detector.stored(), f"{self._source}:waiting": waiting}


async def keep_watch(database: Database) -> None:
    """Each round is stored whole with the lesson that it reached, so no view counts twice."""
    state = database.key("watch", "state")
    stored = await database.redis.hgetall(state)
    lookouts = {source: _Lookout(source, stored) for source in SOURCES.values()}
    lesson_id = stored.get(b"lesson", NO_LESSON.encode()).decode()
    while True:
        complete = await horizons(database)
        latest, sighted = await sighted_after(database, lesson_id)
        busy = [it for it in lookouts if it in sighted or lookouts[it].waiting.packed_views]
        if busy or latest != lesson_id:
            async with _advancing(database, lesson_id, latest) as transaction:
                for source in busy:
                    alarms = lookouts[source].look(sighted.get(source), complete[source])
                    await note_alarms(database, transaction, alarms)
                    transaction.hset(state, mapping=lookouts[source].stored())
                for source, seen in sighted.items():
                    await _note_history(database, transaction, source, seen)
        lesson_id = latest
        if sum(len(it.learned) for it in sighted.values()) < ENOUGH:  # or else it is behind
            await asyncio.sleep(_INTERVAL)


@asynccontextmanager
async def _advancing(database: Database, previous: str, latest: str) -> AsyncIterator[Any]:
    """A transaction that is stored only if no other has gone on from the previous lesson."""
    state = database.key("watch", "state")
    async with database.redis.pipeline() as transaction:
        await transaction.watch(state)
        if (await transaction.hget(state, "lesson") or NO_LESSON.encode()) != previous.encode():
            raise ServiceError("The history in Redis has changed under its keeper.")
        transaction.multi()
        yield transaction.hset(state, "lesson", latest)
        await transaction.execute()


async def _note_history(
    database: Database, transaction: Any, source: Source, seen: Sighted
) -> None:
    views = seen.sightings.views
    delays = np.maximum(seen.learned - views["time"], 0) * seen.sightings.live
    await History(database, source).add(transaction, columns_of(seen.sightings, delays))
    note_recommended(database, transaction, np.setdiff1d(views["slate"], 0), milliseconds_now())


def _alarm(shift: Shift, source: Source) -> Alarm:
    name, raised, began = (
        f"shift-{source}-{shift.number}-{shift.raised}",
        moment(shift.raised),
        moment(shift.began),
    )
    return Alarm(
        name, "shift", source, raised, began, shift.description, shift.outcome, shift.aftermath()
    )
