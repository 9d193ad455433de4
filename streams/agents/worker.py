"""The worker role: a Faust agent that learns from fetches, and a task that publishes its output."""

import asyncio
from collections.abc import AsyncIterator

from trodden.streams.agents.fetches import TICK, Fetch, Route, Tap, run_agent
from trodden.streams.agents.turn import Turn
from trodden.streams.agents.vetting import vet
from trodden.streams.learning import Learning
from trodden.streams.settings import Site
from trodden.streams.store.database import Database, connected
from trodden.streams.store.erasures import Erasures
from trodden.streams.store.inbox import send_stranded
from trodden.streams.store.outages import OUTAGES, forever, pause_after
from trodden.streams.store.outbox import publish
from trodden.streams.store.parcels import sending
from trodden.streams.store.presence import stay_present
from trodden.streams.store.topics import CATALOG, Lane, ensure_topics

_INSPECTION_INTERVAL = 3  # seconds


class Worker:
    def __init__(self, database: Database, learning: Learning) -> None:
        self._database, self._learning = database, learning
        self.tap, self.erasures = Tap(database.site), Erasures()
        self._turn: Turn | None = None
        self._warrant, self._lanes = "", list[Lane]()
        self._fetches = 0  # taken on the current route

    async def learn(self, fetches: AsyncIterator[Fetch]) -> None:
        async for fetch in fetches:
            try:
                await self._take(fetch)
            except OUTAGES as error:
                self._turn = None
                await pause_after(error)

    async def publish(self) -> None:
        async with sending(self._database.site) as sender:
            while True:
                if self._lanes:
                    await publish(self._database, sender, self._lanes, self._warrant)
                else:
                    await asyncio.sleep(TICK / 5)

    async def inspect(self) -> None:
        await asyncio.sleep(_INSPECTION_INTERVAL)
        if self._turn:
            await self._turn.inspect()
        if CATALOG in self._lanes:  # which is true of one worker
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
                route.held, route.applied = turn.backlog.full_lanes(), turn.offsets()
                return
        replica = await turn.hand_over() if turn else None
        self._turn = turn = None  # an old replica goes before a new one is loaded
        database, terms = self._database, (self._learning, self.erasures)
        self._warrant = await vet(database, *terms)
        if fetch.is_stale():
            return
        self._lanes = fetch.lanes
        self._turn = await Turn.begin(database, self._warrant, fetch.lanes, *terms, replica)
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
