"""A worker's turn at some lanes: from claiming them until anything about that changes."""

import asyncio
import time
from collections.abc import Collection, Mapping

from models.recommend.sessions import SESSION_TIMEOUT
from streams.agents.backlog import Backlog
from streams.agents.batch import Batch
from streams.agents.fetches import Part
from streams.agents.intake import Entry
from streams.events import deeds_in, milliseconds_now
from streams.jobs.snapshot import BACKLOG_CAP, take_snapshot
from streams.learning import Learning
from streams.store.database import Database
from streams.store.erasures import Erasures
from streams.store.ledger import Change, Claim
from streams.store.outbox import unsent
from streams.store.replica import Replica, load_replica
from streams.store.topics import INPUTS, Lane, Topic, ensure_topics

_TIMEOUTS = 1000  # sessions of one lane that one batch may close
_UNSENT_CAP = 256  # commits in an outbox, after which learning waits for Kafka
_REBASE_INTERVAL = 300  # seconds
_SWEEP_INTERVAL = 0.5  # seconds between looks at a topic that brings nothing


class Shift:
    def __init__(
        self,
        database: Database,
        replica: Replica,
        claim: Claim,
        learning: Learning,
        erasures: Erasures,
    ) -> None:
        self._database, self._replica, self._claim = database, replica, claim
        self._learning, self._erasures = learning, erasures
        self._began = self._sweep_at = time.monotonic()
        self.backlog = Backlog(self.offsets(), deeds_in(learning.rules.rewards))

    @classmethod
    async def begin(
        cls, database: Database, lanes: Collection[Lane], learning: Learning, erasures: Erasures
    ) -> "Shift":
        claim = Claim(database, await asyncio.to_thread(ensure_topics, database.site))
        replica = await load_replica(database, learning.rules)
        await claim.take(lanes, replica.lesson_id, replica.positions)
        return cls(database, replica, claim, learning, erasures)

    def offsets(self) -> dict[Lane, int]:
        return {lane: position.offset for lane, position in self._claim.positions.items()}

    def should_rebase(self) -> bool:
        return self._replica.drifted and time.monotonic() > self._began + _REBASE_INTERVAL

    async def work(self, parts: Mapping[Lane, Part]) -> None:
        """Apply all that can be. After an exception the replica is ahead of Redis: begin anew."""
        self.backlog.add(parts)
        sweep = time.monotonic() > self._sweep_at
        if sweep:
            self._sweep_at = time.monotonic() + _SWEEP_INTERVAL
        for topic in INPUTS:
            more = sweep
            while (entries := self.backlog.take(topic)) or more:
                more = await self._apply(topic, entries)

    async def _apply(self, topic: Topic, entries: list[tuple[Lane, Entry]]) -> bool:
        """Commit one batch, and return whether more sessions may be due to time out."""
        await self._replica.catch_up(self._claim.owner)
        positions = {lane: it for lane, it in self._claim.positions.items() if lane.topic is topic}
        batch, timed_out = Batch(topic, positions), {}
        batch.sort(entries, self._erasures)
        if topic is Topic.CATALOG:
            batch.file(self._replica.model, self._learning.recipe)
        elif positions:
            horizons = self._horizons(batch)
            timed_out = await self._timed_out(topic, horizons)
            batch.homes |= timed_out
            if batch.homes:
                involved = batch.involved()
                states = dict(
                    zip(involved, await self._database.states(topic, involved), strict=True)
                )
                batch.learn(self._replica.model, states, horizons, self._learning.rollout)

        change = batch.finish(self.backlog.next_offset)
        if change.lanes:
            await self._commit(change)
        return len(timed_out) >= _TIMEOUTS

    def _horizons(self, batch: Batch) -> dict[int, int]:
        """For each partition, the clock time up to which its visitors' events have all come."""
        if batch.topic is Topic.REPLAY:
            return {lane.partition: clock for lane, clock in batch.clocks.items()}
        # Live time moves on while the site is quiet. Any lane may hold any visitor's next event.
        now = milliseconds_now()
        clocks = (now if self.backlog.is_drained(lane) else it for lane, it in batch.clocks.items())
        return dict.fromkeys((lane.partition for lane in batch.clocks), min(clocks))

    async def _timed_out(self, topic: Topic, horizons: Mapping[int, int]) -> dict[str, int]:
        pipeline = self._database.redis.pipeline(transaction=False)
        for partition, horizon in horizons.items():
            active = self._database.active(Lane(topic, partition))
            pipeline.zrangebyscore(active, "-inf", f"({horizon - SESSION_TIMEOUT}", 0, _TIMEOUTS)
        found = zip(horizons, await pipeline.execute(), strict=True)
        return {who.decode(): partition for partition, visitors in found for who in visitors}

    async def _commit(self, change: Change) -> None:
        receipt = await self._claim.commit(change)
        self._replica.note_commit(receipt)
        if receipt.backlog > BACKLOG_CAP:
            await take_snapshot(self._database)
        while receipt.unsent > _UNSENT_CAP and await unsent(self._database, change.lanes):
            await asyncio.sleep(0.05)
