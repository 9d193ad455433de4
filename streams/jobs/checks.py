"""Samples the service's throughput and lag, and raises every alarm but those for shifts."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace
from redis.exceptions import OutOfMemoryError

from trodden.models.errors import ServiceError
from trodden.models.monitoring import feed
from trodden.models.monitoring.feed import Pulse, Trouble
from trodden.models.monitoring.history import KEPT, MINUTE, SECOND, Columns, Row
from trodden.streams.jobs.diagnostics import Diagnostics
from trodden.streams.schemas.events import milliseconds_now, moment
from trodden.streams.schemas.outputs import Alarm, Kind
from trodden.streams.store.alarms import note_alarms, stored_alarms
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import CATALOG, Topic
from trodden.streams.store.outages import UnreachableError
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.history import History
from trodden.streams.store.vitals import LagMeter, Totals

_STEP = min(KEPT)
_SAMPLES_A_CHECK = 3
_KAFKA_PATIENCE = 30 * SECOND
_REFIT_GRACE = 5 * MINUTE
_NO_ANSWER = "Kafka does not answer"
_REWORDED = "settings", "disk"  # one cause may take another's place while they are open


class Checks:
    def __init__(self, database: Database) -> None:
        self._database, self._history = database, History(database, "service")
        self._meter, self._diagnostics = LagMeter(database), Diagnostics(database)
        self._arrived, self._kafka_trouble = 0, _NO_ANSWER
        self.heard_from_kafka = self._refit_due = milliseconds_now()

    def expect_refit(self, seconds: float) -> None:
        self._refit_due = milliseconds_now() + int(seconds * SECOND)

    async def follow_topics(self) -> None:
        """It is apart from the checks, which must go on while Kafka is away."""
        meter = self._meter
        while True:
            previous = meter.ends
            await self._measure()
            live = {
                partition: end
                for partition, end in meter.ends.items()
                if partition.topic is Topic.EVENTS
            }
            self._arrived += sum(max(0, end - previous.get(it, end)) for it, end in live.items())
            self.heard_from_kafka = meter.latest.measured
            await self._diagnostics.ask_kafka(meter.applied[CATALOG])
            await asyncio.sleep(_STEP / SECOND)

    async def _measure(self) -> None:
        try:
            await self._meter.measure()
        except ServiceError as error:  # which may be about a topic that is refused
            self._kafka_trouble = _NO_ANSWER if isinstance(error, UnreachableError) else str(error)
            raise
        self._kafka_trouble = _NO_ANSWER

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
        vitals = replace(self._meter.latest, checked=now)
        await database.even_if_full(("SET", database.keys.vitals, encode(vitals).decode()))
        row["waiting"] = vitals.lag.get(Topic.EVENTS, 0) * row["seconds"]
        transaction = database.redis.pipeline()
        await self._history.add(transaction, Columns.of({now - _STEP // 2: row}))
        with suppress(OutOfMemoryError):  # the checks matter most then
            await transaction.execute()

    async def check(self) -> None:
        now, history = milliseconds_now(), self._history
        recent = await history.at_step(_STEP, now - 2 * MINUTE)
        pulse = Pulse(now, recent, await history.at_step(MINUTE))
        alarms = await stored_alarms(self._database)
        ongoing: dict[Kind, Alarm] = {
            it.kind: it for it in alarms if it.is_open and it.kind != "shift"
        }
        troubles = self._troubles(pulse, ongoing)
        for kind, told in (await self._diagnostics.faults()).items():
            troubles[kind] = Trouble(now, told) if told else None
        await _store_even_if_full(self._database, _changes(troubles, ongoing))

    def _troubles(self, pulse: Pulse, ongoing: Iterable[Kind]) -> dict[Kind, Trouble | None]:
        if pulse.now > self.heard_from_kafka + _KAFKA_PATIENCE:  # which is the cause of all else
            return {"kafka": Trouble(self.heard_from_kafka, self._kafka_trouble)}
        overdue = Trouble(self._refit_due, "The refit of the tightening policy is overdue")
        vitals = self._meter.latest
        stall = feed.stall(vitals.measured, vitals.stalled, vitals.lag)
        return {
            "kafka": None,
            "silence": feed.silence(pulse, "silence" in ongoing),
            "dead_letters": feed.dead_letters(pulse, "dead_letters" in ongoing),
            "lag": stall or feed.lag(pulse, "lag" in ongoing),
            "refit": overdue if pulse.now > self._refit_due + _REFIT_GRACE else None,
        }


async def _store_even_if_full(database: Database, alarms: Iterable[Alarm]) -> None:
    queued = database.redis.pipeline()
    await note_alarms(database, queued, alarms)
    commands = [
        tuple(it.decode() if isinstance(it, bytes) else it for it in words)
        for words, _ in queued.command_stack
    ]
    if commands:
        await database.even_if_full(*commands)


def _changes(troubles: dict[Kind, Trouble | None], ongoing: dict[Kind, Alarm]) -> Iterator[Alarm]:
    now = milliseconds_now()
    for kind, trouble in troubles.items():
        if trouble and kind not in ongoing:
            times = moment(now), moment(trouble.began)
            yield Alarm(f"{kind}-{now}", kind, "live", *times, trouble.description)
        elif trouble and kind in _REWORDED and ongoing[kind].description != trouble.description:
            yield replace(ongoing[kind], description=trouble.description)
        elif not trouble and (alarm := ongoing.get(kind)):
            minutes = (moment(now) - alarm.began).total_seconds() / 60
            yield replace(
                alarm, outcome="ended", aftermath=f"It ended after {minutes:,.1f} minutes"
            )
