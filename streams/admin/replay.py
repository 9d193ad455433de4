"""Replays a log through the workers, once, and scores the slates that they publish."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

import msgspec

from trodden.models.recommend.event import Event
from trodden.streams.admin.loading import Loader
from trodden.streams.admin.scoring import ReplayScorer
from trodden.streams.config.site import Site
from trodden.streams.files.logs.log import Log
from trodden.streams.schemas.events import ReplayEnd, as_record, milliseconds_now, moment
from trodden.streams.schemas.outputs import Slate
from trodden.streams.store.kafka.consumer import read_to_end, table_of
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import addressed_home, encode
from trodden.streams.store.kafka.topics import Topic, end_offsets, partitions_of
from trodden.streams.store.redis.history import ReplayScore, store_replay_score
from trodden.streams.store.redis.locks import exclusively
from trodden.streams.store.redis.outbox import unsent

LEAD = 12_000  # events sent but not applied; it keeps several workers close in event time

_MEMORY = 10 * 365 * 24 * 3600  # seconds for which a log is known again
_PARTITIONS, _OUTPUTS = partitions_of(Topic.REPLAY), partitions_of(Topic.RECOMMENDATIONS)


class Report(msgspec.Struct):
    events: int  # usable rows of the file
    rejected: int
    skipped: int  # events that an earlier replay of the same log had sent
    late: int  # not learned: their visitor's replayed history had already gone past them
    repeats: int
    impossible: int  # search events that their session's state did not allow
    erased: int  # not sent, since their visitor has been erased
    scored: int
    usefulness: float | None


class _Bookmark(msgspec.Struct):
    sent: int = 0
    slates_from: list[int] = []  # for each partition, an offset before the scored slates


class Replay:
    def __init__(self, feed: Loader, log: Log, on_progress: Callable[[int], object]) -> None:
        self._feed, self._log, self._on_progress = feed, log, on_progress
        self._database, self._redis = feed.database, feed.database.redis
        self._marking, self._digest = ReplayScorer(log), log.digest()
        self._bookmark = _Bookmark()

    async def run(self, speed: float | None) -> Report:
        """`speed` is a multiple of real time; None is as fast as the workers go."""
        async with exclusively(self._database, "replay", wait=True):  # they share one clock
            await self._feed.fetch_offsets()
            return await self._run_alone(speed)

    async def _run_alone(self, speed: float | None) -> Report:
        database, digest = self._database, self._digest
        if stored := await self._redis.get(database.keys.bookmark(digest)):
            self._bookmark = msgspec.json.decode(stored, type=_Bookmark)
        bookmark, skipped = self._bookmark, self._bookmark.sent
        await self._wait_for_lead(0)
        before, erased = await database.counts(), 0
        erasures = Erasures(await table_of(database.site, Topic.ERASURES))

        async for events in _paced(self._log, skipped, speed):
            if not bookmark.slates_from and bookmark.sent + len(events) > self._marking.first_row:
                ends = await asyncio.to_thread(end_offsets, database.site, _OUTPUTS)
                bookmark.slates_from = list(ends.values())
            kept = [event for event in events if not erasures.cover(event)]
            erased += len(events) - len(kept)
            await self._feed.send(addressed_home(Topic.REPLAY, map(as_record, kept)))
            bookmark.sent += len(events)
            await self._redis.set(database.keys.bookmark(digest), encode(bookmark), ex=_MEMORY)
            await self._wait_for_lead(LEAD)
        await self._feed.send(
            {partition: [(None, encode(ReplayEnd()), ())] for partition in _PARTITIONS}
        )
        await self._wait_for_lead(0)
        await self._feed.wait_until(self._settled)

        after = await database.counts()
        fates = (f"{Topic.REPLAY}:{fate}" for fate in ("late", "repeat", "impossible"))
        late, repeats, impossible = (after.get(it, 0) - before.get(it, 0) for it in fates)
        marks = await _mark(database.site, self._marking, bookmark.slates_from)
        usable, rejected = self._log.events, self._log.account.reasons().total()
        await store_replay_score(database, ReplayScore(moment(milliseconds_now()), usable, *marks))
        return Report(usable, rejected, skipped, late, repeats, impossible, erased, *marks)

    async def _wait_for_lead(self, most: int) -> None:
        async def close_enough() -> bool:
            lead = await self._feed.lead(Topic.REPLAY)
            self._on_progress(max(0, self._bookmark.sent - lead))
            return lead <= most

        await self._feed.wait_until(close_enough)

    async def _settled(self) -> bool:
        """Whether every session is closed and every slate is in its topic."""
        active = await self._redis.exists(*map(self._database.keys.active, _PARTITIONS))
        return not active and not await unsent(self._database, _PARTITIONS)


def batches_from(log: Log, start: int) -> Iterator[list[Event]]:
    for part in log.parts():
        yield from part.batches(start)
        start = max(0, start - len(part.rows))


async def _paced(log: Log, start: int, speed: float | None) -> AsyncIterator[Sequence[Event]]:
    began, first = 0.0, None
    for events in batches_from(log, start):
        if speed is None:
            yield events
            continue
        if first is None:
            began, first = time.monotonic(), events[0].time
        due = [began + (event.time - first) / 1000 / speed for event in events]
        sent = 0
        while sent < len(events):
            await asyncio.sleep(due[sent] - time.monotonic())
            reached = max(sent + 1, bisect_right(due, time.monotonic()))
            yield events[sent:reached]
            sent = reached


async def _mark(site: Site, marking: ReplayScorer, starts: list[int]) -> tuple[int, float | None]:
    """How many scored views have a slate in the recommendations topic, and their usefulness."""
    decode = msgspec.json.Decoder(Slate).decode
    if starts:
        async for records in read_to_end(site, dict(zip(_OUTPUTS, starts, strict=True))):
            slates = (decode(record.value) for record in records)
            marking.mark([slate for slate in slates if slate.source == "replay"])
    return marking.result()
