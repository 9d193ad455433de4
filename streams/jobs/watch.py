"""Follows what all the workers see, to keep its history and raise the alarms for shifts."""

import asyncio
from collections.abc import Mapping
from typing import get_args

import numpy as np
from redis.exceptions import WatchError

from models.errors import ServiceError
from models.monitoring.history import columns_of
from models.monitoring.shifts.detector import Shift, ShiftDetector
from streams.alarms import Alarm
from streams.events import Source, milliseconds_now, moment
from streams.store.alarms import note_alarms
from streams.store.database import Database
from streams.store.history import History, note_recommended
from streams.store.replica import NO_LESSON
from streams.store.sighted import ENOUGH, Sighted, sighted_after

_INTERVAL = 1  # seconds


async def keep_watch(database: Database) -> None:
    """Each round is stored whole with the lesson that it reached, so no view counts twice."""
    redis, sources = database.redis, get_args(Source)
    reached, *stored = await redis.hmget(database.key("watch", "state"), ["lesson", *sources])
    detectors = dict(zip(sources, map(ShiftDetector, stored), strict=True))
    lesson_id = reached.decode() if reached else NO_LESSON
    while True:
        latest, sighted = await sighted_after(database, lesson_id)
        if latest != lesson_id:
            try:
                await _store(database, (lesson_id, latest), sighted, detectors)
            except WatchError:
                raise ServiceError("The history in Redis has changed under its keeper.") from None
        lesson_id = latest
        if sum(len(it.learned) for it in sighted.values()) < ENOUGH:  # or else it is behind
            await asyncio.sleep(_INTERVAL)


async def _store(
    database: Database,
    lessons: tuple[str, str],
    sighted: Mapping[Source, Sighted],
    detectors: Mapping[Source, ShiftDetector],
) -> None:
    state, (previous, latest) = database.key("watch", "state"), lessons
    async with database.redis.pipeline() as transaction:
        await transaction.watch(state)
        if (await transaction.hget(state, "lesson") or NO_LESSON.encode()) != previous.encode():
            raise WatchError
        transaction.multi()
        transaction.hset(state, "lesson", latest)
        for source, (sightings, learned) in sighted.items():
            views, detector = sightings.views, detectors[source]
            delays = np.maximum(learned - views["time"], 0) * sightings.live
            await History(database, source).add(transaction, columns_of(sightings, delays))
            recommended = np.setdiff1d(views["slate"], 0)
            note_recommended(database, transaction, recommended, milliseconds_now())
            shifts = detector.observe(sightings)
            await note_alarms(database, transaction, (_alarm(it, source) for it in shifts))
            transaction.hset(state, source, detector.stored())
        await transaction.execute()


def _alarm(shift: Shift, source: Source) -> Alarm:
    name, raised, began = (
        f"shift-{source}-{shift.number}-{shift.raised}",
        moment(shift.raised),
        moment(shift.began),
    )
    return Alarm(
        name, "shift", source, raised, began, shift.description, shift.outcome, shift.aftermath()
    )
