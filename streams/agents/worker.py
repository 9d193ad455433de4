"""The worker role: a Faust agent that learns from fetches, and a task that publishes its output."""

import asyncio
from collections.abc import AsyncIterator

from trodden.streams.agents.fetches import TICK, Fetch, Route, Tap, run_agent
from trodden.streams.agents.task import Task
from trodden.streams.config.settings import Learning
from trodden.streams.config.site import Site
from trodden.streams.recovery.recover import recover
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import CATALOG, Partition, ensure_topics
from trodden.streams.store.outages import OUTAGES, forever, pause_after
from trodden.streams.store.redis.database import Database, connected
from trodden.streams.store.redis.outbox import publish, send_stranded
from trodden.streams.store.redis.presence import stay_present

_INSPECTION_INTERVAL = 3  # seconds


class Worker:
    def __init__(self, database: Database, learning: Learning) -> None:
        self._database, self._learning = database, learning
        self.tap, self.erasures = Tap(database.site), Erasures()
        self._turn: Task | None = None
        self._fencing_token, self._partitions = "", list[Partition]()
        self._fetches = 0  # taken on the current route

    async def learn(self, fetches: AsyncIterator[Fetch]) -> None:
        async for fetch in fetches:
            try:
                await self._take(fetch)
            except OUTAGES as error:
                self._turn = None
                await pause_after(error)

    async def publish(self) -> None:
        async with producing(self._database.site) as producer:
            while True:
                if self._partitions:
                    await publish(self._database, producer, self._partitions, self._fencing_token)
                else:
                    await asyncio.sleep(TICK / 5)

    async def inspect(self) -> None:
        await asyncio.sleep(_INSPECTION_INTERVAL)
        if self._turn:
            await self._turn.inspect()
        if CATALOG in self._partitions:  # which is true of one worker
            await send_stranded(self._database)

    async def _take(self, fetch: Fetch) -> None:
        if fetch.is_stale():  # its lanes may be another worker's by now
            return
        turn, route = self._turn, self.tap.route
        if turn and route and fetch.assignment is route.assignment:
            if fetch.route is not route:  # it was under way when the route was given
                return
            self._fetches += 1
            if fetch.number == self._fetches and not turn.is_over():
                await turn.work(fetch.parts)
                route.held, route.applied = turn.backlog.full_partitions(), turn.offsets()
                return
        replica = await turn.hand_over() if turn else None
        self._turn = turn = None  # an old replica goes before a new one is loaded
        database, terms = self._database, (self._learning, self.erasures)
        self._fencing_token = await recover(database, *terms)
        if fetch.is_stale():
            return
        self._partitions = fetch.partitions
        self._turn = await Task.begin(
            database, self._fencing_token, fetch.partitions, *terms, replica
        )
        self.tap.route, self._fetches = Route(fetch.assignment, self._turn.offsets()), 0


async def run_worker(site: Site, learning: Learning) -> None:
    await asyncio.to_thread(ensure_topics, site)
    async with connected(site) as database, asyncio.TaskGroup() as tasks:
        worker = Worker(database, learning)
        tasks.create_task(forever(lambda: stay_present(database)))
        tasks.create_task(forever(worker.publish))
        tasks.create_task(forever(worker.inspect))
        tasks.create_task(forever(lambda: worker.erasures.follow(site)))
        await worker.erasures.loaded.wait()
        await run_agent(worker.tap, worker.learn)
