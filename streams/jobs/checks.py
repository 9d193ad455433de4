"""Samples the service's throughput and lag, and raises the alarms for a broken feed."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from models.monitoring import feed
from models.monitoring.feed import Pulse, Trouble
from models.monitoring.history import KEPT, MINUTE, SECOND, Columns, Row
from streams.alarms import Alarm, Kind
from streams.events import milliseconds_now, moment
from streams.store.alarms import note_alarms, stored_alarms
from streams.store.database import Database
from streams.store.history import History
from streams.store.parcels import encode
from streams.store.topics import Lane, Topic, survey
from streams.store.vitals import Totals, Vitals, lag_by_topic

_STEP = min(KEPT)
_SAMPLES_A_CHECK = 3
_KAFKA_PATIENCE = 30 * SECOND
_REFIT_GRACE = 5 * MINUTE


class Checks:
    def __init__(self, database: Database) -> None:
        self._database, self._history = database, History(database, "service")
        self._lag, self._arrived = Counter[str](), 0
        self.heard_from_kafka = self._refit_due = milliseconds_now()

    def expect_refit(self, seconds: float) -> None:
        self._refit_due = milliseconds_now() + int(seconds * SECOND)

    async def follow_topics(self) -> None:
        """It is apart from the checks, which must go on while Kafka is away."""
        previous = dict[Lane, int]()
        while True:
            topics = await asyncio.to_thread(survey, self._database.site)
            self._lag = await lag_by_topic(self._database, topics)
            live = {lane: end for lane, end in topics.ends.items() if lane.topic is Topic.EVENTS}
            self._arrived += sum(max(0, end - previous.get(it, end)) for it, end in live.items())
            previous, self.heard_from_kafka = live, topics.time
            await asyncio.sleep(_STEP / SECOND)

    async def keep_checking(self) -> None:
        before = await self._readings()
        while True:
            for _ in range(_SAMPLES_A_CHECK):
                await asyncio.sleep((_STEP - milliseconds_now() % _STEP) / SECOND)
                readings = await self._readings()
                await self.store({it: max(0, readings[it] - before[it]) for it in readings})
                before = readings
            await self.check()

    async def _readings(self) -> Row:
        totals = Totals.of(await self._database.counts())
        return {
            "seconds": milliseconds_now() / SECOND,
            "arrived": self._arrived,
            "applied": totals.applied + totals.repeats + totals.late + totals.impossible,
            "dead": totals.dead_letters,
        }

    async def store(self, row: Row) -> None:
        database, now = self._database, milliseconds_now()
        row["waiting"] = self._lag[Topic.EVENTS] * row["seconds"]
        transaction = database.redis.pipeline()
        transaction.set(database.key("watch", "vitals"), encode(Vitals(now, self._lag)))
        await self._history.add(transaction, Columns.of({now - _STEP // 2: row}))
        await transaction.execute()

    async def check(self) -> None:
        now, history = milliseconds_now(), self._history
        recent = await history.at_step(_STEP, now - 2 * MINUTE)
        pulse = Pulse(now, recent, await history.at_step(MINUTE))
        alarms = await stored_alarms(self._database)
        ongoing: dict[Kind, Alarm] = {
            it.kind: it for it in alarms if it.is_open and it.kind != "shift"
        }
        transaction = self._database.redis.pipeline()
        await note_alarms(
            self._database, transaction, _changes(self._troubles(pulse, ongoing), ongoing)
        )
        await transaction.execute()

    def _troubles(self, pulse: Pulse, ongoing: Iterable[Kind]) -> dict[Kind, Trouble | None]:
        if pulse.now > self.heard_from_kafka + _KAFKA_PATIENCE:  # which is the cause of all else
            return {"kafka": Trouble(self.heard_from_kafka, "Kafka does not answer")}
        overdue = Trouble(self._refit_due, "The refit of the tightening policy is overdue")
        return {
            "kafka": None,
            "silence": feed.silence(pulse, "silence" in ongoing),
            "dead_letters": feed.dead_letters(pulse, "dead_letters" in ongoing),
            "lag": feed.lag(pulse, "lag" in ongoing),
            "refit": overdue if pulse.now > self._refit_due + _REFIT_GRACE else None,
        }


def _changes(troubles: dict[Kind, Trouble | None], ongoing: dict[Kind, Alarm]) -> Iterator[Alarm]:
    now = milliseconds_now()
    for kind, trouble in troubles.items():
        if trouble and kind not in ongoing:
            times = moment(now), moment(trouble.began)
            yield Alarm(f"{kind}-{now}", kind, "live", *times, trouble.description)
        elif not trouble and (alarm := ongoing.get(kind)):
            minutes = (moment(now) - alarm.began).total_seconds() / 60
            yield replace(
                alarm, outcome="ended", aftermath=f"It ended after {minutes:,.1f} minutes"
            )
