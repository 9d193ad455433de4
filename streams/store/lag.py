"""Measures how many records wait for the workers, and notices a worker that applies none."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping

from trodden.streams.store.database import Database
from trodden.streams.store.positions import read_positions
from trodden.streams.store.topics import Lane, survey
from trodden.streams.store.vitals import Vitals, by_topic


class LagMeter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.latest = Vitals()
        self.ends, self.applied = dict[Lane, int](), dict[Lane, int]()
        self._first_seen: dict[frozenset[tuple[Lane, int]], int] = {}

    async def measure(self) -> None:
        database = self._database
        topics = await asyncio.to_thread(survey, database.site)
        positions = read_positions(await database.table("positions"), topics.topic_ids, topics.ends)
        self.note(
            topics.time,
            topics.ends,
            {lane: position.offset for lane, position in positions.items()},
            await database.table("owners"),
        )

    def note(
        self, time: int, ends: dict[Lane, int], applied: dict[Lane, int], owners: Mapping[str, str]
    ) -> None:
        """A worker may hold one partition back for another's sake, so its own count together."""
        waiting = Counter(ends) - Counter(applied)
        offsets = defaultdict[str | None, set[tuple[Lane, int]]](set)
        for lane, offset in applied.items():
            offsets[owners.get(str(lane))].add((lane, offset))
        behind = {frozenset(offsets[owners.get(str(lane))]) for lane in waiting}
        self._first_seen = {it: self._first_seen.get(it, time) for it in behind}
        stalled = time - min(self._first_seen.values(), default=time)
        lag = by_topic({lane: waiting[lane] for lane in ends})
        self.latest = Vitals(lag=lag, measured=time, stalled=stalled)
        self.ends, self.applied = ends, applied
