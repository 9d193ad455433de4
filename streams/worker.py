"""The worker role: a Faust agent that learns from fetches, and a loop that publishes its output."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from trodden.streams.agents.cataloguing import migrate_deletions
from trodden.streams.agents.claiming import claim, move_into_range
from trodden.streams.agents.faust_app import run_agent
from trodden.streams.agents.fetches import Fetch, FetchControl, FetchPlan
from trodden.streams.agents.mapped import MappedTopics
from trodden.streams.agents.task import Task
from trodden.streams.config.settings import Learning, Settings
from trodden.streams.config.site import Site
from trodden.streams.recovery.recover import recover
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.settings import SiteSettings, site_settings
from trodden.streams.store.kafka.topics import CATALOG, Partition, ensure_topics
from trodden.streams.store.outages import OUTAGES, forever, pause_after
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.outbox import publish, send_stranded
from trodden.streams.store.redis.presence import stay_present
from trodden.streams.store.replica import Replica, load_replica

_INSPECTION_INTERVAL = 3  # seconds
_PUBLISHING_PAUSE = 0.1  # seconds, so that the slates of several commits go to Kafka together
_FURTHER_PAUSE = 0.3  # if they have all been served, so that no visitor waits for them


class SettingsChangedError(Exception):
    """A task was about to set a record aside by settings that are out of date."""


class Worker:
    def __init__(self, database: Database, settings: SiteSettings) -> None:
        self._database, self._settings = database, settings
        settings.watch(self._reconfigure)
        self.control, self.erasures = FetchControl(database.site), Erasures()
        self.mapped = MappedTopics(database, self.control, self.erasures, lambda: self._learning)
        self._task: Task | None = None
        self._fencing_token, self._partitions = "", list[Partition]()
        self._fetches = 0  # taken on the current plan
        self._slates_wanted = asyncio.Event()

    async def learn(self, fetches: AsyncIterator[Fetch]) -> None:
        async for fetch in fetches:
            try:
                await self._take(fetch)
            except OUTAGES as error:
                self._task = None
                await pause_after(error)

    async def publish(self) -> None:
        async with producing(self._database.site) as producer:
            while True:
                if self._partitions:
                    await publish(self._database, producer, self._partitions, self._fencing_token)
                await asyncio.sleep(_PUBLISHING_PAUSE)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_FURTHER_PAUSE):
                        await self._slates_wanted.wait()
                self._slates_wanted.clear()

    async def inspect(self) -> None:
        await asyncio.sleep(_INSPECTION_INTERVAL)
        if self._task:
            await self._task.inspect()
        if CATALOG in self._partitions:  # which is true of one worker
            await send_stranded(self._database)

    def _reconfigure(self) -> None:
        """A type whose reward has gone earns nothing, but its events may still be on their way."""
        settings, learning = self._settings, self._settings.in_force.learning
        former = dict.fromkeys([*settings.stored.event_types, *settings.given.own_rewards()], 0.0)
        config = learning.config._replace(rewards={**former, **learning.config.rewards})
        self._learning = learning._replace(config=config)

    async def _check_settings(self, learning: Learning) -> None:
        """A web role that has accepted a new type of event has read it in the settings' topic."""
        await self._settings.refresh()
        if learning != self._learning:
            raise SettingsChangedError

    async def _take(self, fetch: Fetch) -> None:
        if fetch.is_stale():  # its partitions may be another worker's by now
            return
        task, plan = self._task, self.control.plan
        if task and plan and fetch.assignment is plan.assignment:
            if fetch.plan is not plan:  # it was under way when the plan was given
                return
            self._fetches += 1
            if (
                fetch.number == self._fetches
                and not task.is_over()
                and task.learning == self._learning
            ):
                with suppress(SettingsChangedError):  # the next task fetches the records again
                    async with self.mapped.committing:
                        await task.process(fetch.by_partition)
                    plan.paused, plan.applied = task.backlog.full_partitions(), task.lease.offsets()
                    return
        replica = await task.hand_over() if task else None
        self._task = task = None  # an old replica goes before a new one is loaded
        await self._start_task(fetch, replica)

    async def _start_task(self, fetch: Fetch, replica: Replica | None) -> None:
        database = self._database
        if not await database.fencing_token():  # a recovery's own tasks do not check the settings
            await asyncio.to_thread(ensure_topics, database.site)
            await self._settings.refresh()
        learning = self._learning
        self._fencing_token = await recover(database, learning, self.erasures)
        if fetch.is_stale():
            return
        self._partitions = fetch.partitions
        lease, offsets = await claim(database, self._fencing_token, fetch.partitions)
        await move_into_range(lease, offsets)
        replica = replica or await load_replica(database, learning.config)
        replica.reconfigure(learning.config)
        await migrate_deletions(database, lease, replica)
        self._task = Task(
            database,
            learning,
            self.erasures,
            lease,
            offsets,
            replica,
            check_settings=partial(self._check_settings, learning),
            slates_wanted=self._slates_wanted,
        )
        self.control.plan, self._fetches = FetchPlan(fetch.assignment, lease.offsets()), 0


async def run_worker(site: Site, given: Settings) -> None:
    await asyncio.to_thread(ensure_topics, site)
    async with (
        connected(site) as database,
        site_settings(site, given) as settings,
        asyncio.TaskGroup() as tasks,
    ):
        worker = Worker(database, settings)
        tasks.create_task(forever(settings.follow))
        tasks.create_task(forever(lambda: stay_present(database, "worker", settings)))
        tasks.create_task(forever(worker.publish))
        tasks.create_task(forever(worker.inspect))
        tasks.create_task(forever(worker.mapped.read))
        tasks.create_task(forever(lambda: worker.erasures.follow(site)))
        await worker.erasures.loaded.wait()
        await run_agent(worker.control, worker.learn)
