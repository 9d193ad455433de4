"""How the service stands now. It needs only Redis, so it can tell that Kafka is away."""

from collections.abc import Mapping

import msgspec

from models.recommend.model import Model
from streams.alarms import Alarm
from streams.events import milliseconds_now
from streams.rollout import Trial, trials_in
from streams.store.database import Database
from streams.store.history import recommended_lately
from streams.store.outbox import unsent
from streams.store.presence import WorkerProcess, running_workers
from streams.store.topics import INPUTS, lanes_of
from streams.store.vitals import Totals, Vitals, read_alarms, read_vitals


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


async def read_overview(database: Database, model: Model, counts: Mapping[str, int]) -> Overview:
    items = int(model.tables.listed[0]) or len(model.item_ids) - 1
    vitals = await read_vitals(database)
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
