"""The jobs role: snapshots of the model, and refits of the tightening policy."""

import asyncio

from streams.jobs.refit import keep_refitting
from streams.jobs.snapshot import keep_snapshots
from streams.qtp_settings import QtpSettings
from streams.settings import Site
from streams.store.database import connected
from streams.store.outages import forever
from streams.store.topics import ensure_topics


async def run_jobs(site: Site, settings: QtpSettings) -> None:
    await asyncio.to_thread(ensure_topics, site)
    async with connected(site) as database, asyncio.TaskGroup() as tasks:
        tasks.create_task(forever(lambda: keep_snapshots(database)))
        await forever(lambda: keep_refitting(database, settings))
