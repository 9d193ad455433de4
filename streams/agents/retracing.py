"""The two passes over the input topics by which one worker makes good what Redis has lost."""

import asyncio
from collections.abc import Collection, Mapping

from aiokafka import TopicPartition
from msgspec.structs import replace

from trodden.models.monitoring.sightings import Sightings
from trodden.models.recommend.lesson import Lesson
from trodden.streams.agents.answers import Answers
from trodden.streams.agents.fetches import TICK, Part
from trodden.streams.agents.forwarding import lane_name, origin_of
from trodden.streams.agents.turn import Turn
from trodden.streams.store.ledger import Change, Claim
from trodden.streams.store.outages import forever
from trodden.streams.store.outbox import publish, unsent
from trodden.streams.store.parcels import sending
from trodden.streams.store.positions import Position
from trodden.streams.store.reading import read_to_end, reading
from trodden.streams.store.topics import Lane, Survey, Topic


class _Pass(Turn):
    """A turn at all lanes. It reads them itself, since it is no part of the consumer group."""

    _limits: Mapping[Lane, int]

    async def _forwarded_after(self, starts: Mapping[Lane, int]) -> set[tuple[str, int]]:
        """The origins of the forwarded records from these offsets on."""
        inputs = {lane: start for lane, start in starts.items() if lane.topic is not Topic.CATALOG}
        origins = set[tuple[str, int]]()
        async for records in read_to_end(self._database.site, inputs):
            origins.update(filter(None, (origin_of(it) for it in records if it.headers)))
        return origins

    async def _work_up_to(
        self, ends: Mapping[Lane, int], forwarded: Collection[tuple[str, int]]
    ) -> None:
        """A record that has been forwarded counts in its home lane, and not at its origin."""
        site, reached = self._database.site, self.offsets()
        names = {lane: lane_name(lane, it) for lane, it in self._claim.positions.items()}
        partitions = {lane: TopicPartition(lane.topic.of(site), lane.partition) for lane in ends}
        await self.work({lane: Part([], at, at < ends[lane]) for lane, at in reached.items()})
        async with reading(site, reached) as consumer:
            while unread := {lane for lane in ends if reached[lane] < ends[lane]}:
                wanted = unread - self.backlog.full_lanes() or unread
                fetched = await consumer.getmany(*map(partitions.get, wanted), timeout_ms=1000)
                parts = {}
                for lane in wanted:
                    reached[lane] = min(await consumer.position(partitions[lane]), ends[lane])
                    records = [
                        it
                        for it in fetched.get(partitions[lane], ())
                        if it.offset < ends[lane] and (names[lane], it.offset) not in forwarded
                    ]
                    parts[lane] = Part(records, reached[lane], reached[lane] < ends[lane])
                await self.work(parts)
        await asyncio.sleep(TICK)  # for which the backlog waits for more of a replay
        self._sweep_at = 0
        await self.work({})

    def _time_limit(self, lane: Lane) -> int:
        return self._limits[lane]


class Recall(_Pass):
    """Puts what a snapshot has learned from back into visitors' states, and changes nothing else.

    It learns as it goes, so that the states are the same as before, but its model is thrown away.
    """

    async def run(self, learned: Mapping[Lane, Position]) -> None:
        self._limits = {lane: position.horizon for lane, position in learned.items()}
        ends = {lane: min(it.offset, self.survey.ends[lane]) for lane, it in learned.items()}
        await self._work_up_to(ends, await self._forwarded_after(ends))

    @classmethod
    async def _move_into_range(cls, claim: Claim, seen: Survey) -> None:
        """What retention has deleted was learned, and was reported when the wipe was found."""

    async def _commit(self, change: Change) -> None:
        for lane in change.lanes.values():
            lane.parcels.clear()
        change.lesson, change.erased = Lesson(), []
        change.counts.clear()
        await self._claim.commit(change)


class Relearning(_Pass):
    """Applies what the topics hold past Redis's positions, and answers only what has no slate."""

    async def run(self, answers: Answers) -> None:
        self._answers, database, lanes = answers, self._database, self.survey.ends
        forwarded = await self._forwarded_after(self.offsets())
        # No visitor may fall idle while a forwarded event of theirs is still to come.
        self._limits = {
            lane: position.horizon if forwarded else self.survey.time
            for lane, position in self._claim.positions.items()
        }
        async with sending(database.site) as sender:
            sent = asyncio.create_task(
                forever(lambda: publish(database, sender, lanes, self._claim.warrant, note=False))
            )
            try:
                await self._work_up_to(lanes, forwarded)
                while await unsent(database, lanes):
                    await asyncio.sleep(0.05)
            finally:
                sent.cancel()

    async def _commit(self, change: Change) -> None:
        for lane in change.lanes.values():
            for output, records in lane.parcels.items():
                if output.topic is Topic.RECOMMENDATIONS:
                    records[:] = [it for it in records if not self._answers.has(it[1])]
        change.lesson = replace(change.lesson, sightings=Sightings())  # they have been seen
        await super()._commit(change)
