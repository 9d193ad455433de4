"""How the service stands now. It does not wait for Kafka, so it can tell that Kafka is away."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from trodden.models.recommend.model import Model
from trodden.streams.alarms import Alarm
from trodden.streams.events import milliseconds_now
from trodden.streams.rollout import Trial, trials_in
from trodden.streams.store.database import Database
from trodden.streams.store.history import recommended_lately
from trodden.streams.store.lag import LagMeter
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.outbox import unsent
from trodden.streams.store.presence import WorkerProcess, running_workers
from trodden.streams.store.topics import INPUTS, lanes_of
from trodden.streams.store.vitals import Totals, Vitals, read_alarms, read_vitals

_KAFKA_WAIT = 1.5  # seconds


class Overview(msgspec.Struct):
    site: str
    totals: Totals
    vitals: Vitals
    workers: list[WorkerProcess]
    unsent: int
    alarms: list[Alarm]
    trials: list[Trial]
    items: int
    coverage: float | None  # the share of them that were in a slate in the last day


class VitalsReader:
    """Measures the lag itself while the jobs role is away, or Redis refuses its writes."""

    def __init__(self, database: Database) -> None:
        self._database, self._meter = database, LagMeter(database)
        self._measuring: asyncio.Task[None] | None = None

    async def read(self) -> Vitals:
        stored = await read_vitals(self._database)
        if stored.is_fresh():
            return stored
        if self._measuring is None or self._measuring.done():  # or threads would pile up
            self._measuring = asyncio.create_task(self._measure())
        await asyncio.wait([self._measuring], timeout=_KAFKA_WAIT)
        latest = max(stored, self._meter.latest, key=lambda it: it.measured)
        return replace(latest, checked=stored.checked)

    async def _measure(self) -> None:
        with suppress(*OUTAGES):  # the vitals say how old they are
            await self._meter.measure()


async def read_overview(
    database: Database, model: Model, counts: Mapping[str, int], vitals: Vitals
) -> Overview:
    items = int(model.tables.listed[0]) or len(model.item_ids) - 1
    recommended = await recommended_lately(database, milliseconds_now())
    return Overview(
        database.site.name,
        Totals.of(counts),
        vitals,
        await running_workers(database),
        await unsent(database, lanes_of(*INPUTS)),
        await read_alarms(database, vitals),
        trials_in(counts),
        items,
        min(recommended / items, 1) if items else None,
    )
