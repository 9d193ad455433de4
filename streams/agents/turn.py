"""A worker's turn at some lanes: from claiming them until anything about that changes."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Self

from msgspec.structs import replace

from trodden.models.errors import ServiceError
from trodden.models.recommend.sessions import SESSION_TIMEOUT
from trodden.streams.agents.backlog import Backlog
from trodden.streams.agents.batch import Batch
from trodden.streams.agents.fetches import Part
from trodden.streams.agents.foretold import Foretold
from trodden.streams.agents.forwarding import Frontier
from trodden.streams.agents.intake import Entry
from trodden.streams.events import deeds_in, milliseconds_now
from trodden.streams.jobs.snapshot import BACKLOG_CAP, CAP_ITEMS, take_snapshot
from trodden.streams.learning import Learning
from trodden.streams.store.database import Database
from trodden.streams.store.erasures import Erasures
from trodden.streams.store.ledger import Change, Claim, LaneChange
from trodden.streams.store.outbox import unsent
from trodden.streams.store.positions import read_positions
from trodden.streams.store.replica import Replica, load_replica
from trodden.streams.store.topics import INPUTS, Lane, Survey, Topic, ensure_topics, survey

_TIMEOUTS = 1000  # sessions of one lane that one batch may close
_UNSENT_CAP = 256  # commits in an outbox, after which learning waits for Kafka
_REBASE_INTERVAL = 300  # seconds
_SWEEP_INTERVAL = 0.5  # seconds between looks at a topic that brings nothing

_log = logging.getLogger(__name__)


class Turn:
    def __init__(
        self,
        database: Database,
        replica: Replica,
        claim: Claim,
        seen: Survey,
        learning: Learning,
        erasures: Erasures,
    ) -> None:
        self._database, self._replica, self._claim, self.survey = database, replica, claim, seen
        self._learning, self._erasures = learning, erasures
        self._sweep_at = time.monotonic()
        self._frontier, self._outdated = Frontier(claim.positions), False
        self.backlog = Backlog(self.offsets(), deeds_in(learning.rules.rewards))

    @classmethod
    async def begin(
        cls,
        database: Database,
        warrant: str,
        lanes: Collection[Lane],
        learning: Learning,
        erasures: Erasures,
        replica: Replica | None = None,
    ) -> Self:
        claim = Claim(database, await asyncio.to_thread(ensure_topics, database.site), warrant)
        await claim.take(lanes)
        # Only now can no other worker move the positions past what the survey finds.
        seen = await asyncio.to_thread(survey, database.site)
        if seen.topic_ids != claim.topic_ids or not seen.ends.keys() >= set(lanes):
            raise ServiceError("The topics have just changed.")
        await cls._move_into_range(claim, seen)
        replica = replica or await load_replica(database, learning.rules)
        return cls(database, replica, claim, seen, learning, erasures)

    @classmethod
    async def _move_into_range(cls, claim: Claim, seen: Survey) -> None:
        """Say what Kafka no longer has, and go on from what it does have."""
        change, remade, expired = Change({}), claim.remade(), Counter[Topic]()
        for topic in remade:
            _log.warning("The %s topic is a new one. What was left in the old one is lost.", topic)
        for lane, position in claim.positions.items():
            offset = min(max(position.offset, seen.starts[lane]), seen.ends[lane])
            if offset < position.offset:
                _log.warning("Kafka has lost the end of %s, from offset %d on.", lane, offset)
            elif lane.topic is not Topic.CATALOG:  # compaction loses nothing
                expired[lane.topic] += offset - position.offset
            if offset != position.offset or lane.topic in remade:
                change.lanes[lane] = LaneChange(replace(position, offset=offset))
        for topic, records in (+expired).items():
            _log.warning(
                "Retention deleted %d records of %s before they were learned.", records, topic
            )
        if change.lanes:
            change.counts["expired"] = expired.total()
            await claim.commit(change)

    def offsets(self) -> dict[Lane, int]:
        return {lane: position.offset for lane, position in self._claim.positions.items()}

    async def inspect(self) -> None:
        """Notice what no fetch or commit would show: a topic remade, or Redis lost while idle."""
        self.survey = await asyncio.to_thread(survey, self._database.site)
        self._outdated |= self.survey.topic_ids != self._claim.topic_ids
        self._outdated |= await self._database.warrant() != self._claim.warrant

    def is_over(self) -> bool:
        stale = self._replica.drifted and time.monotonic() > self._replica.loaded + _REBASE_INTERVAL
        return stale or self._outdated

    async def hand_over(self) -> Replica | None:
        """Its replica, if the next turn can go on with that and need not load one."""
        if self.is_over() or await self._database.warrant() != self._claim.warrant:
            return None
        await self._replica.catch_up(self._claim.owner)
        return self._replica

    async def work(self, parts: Mapping[Lane, Part]) -> None:
        """Apply all that can be. After an exception the replica is ahead of Redis: begin anew."""
        self.backlog.add(parts)
        sweep = time.monotonic() > self._sweep_at
        if sweep:
            self._sweep_at = time.monotonic() + _SWEEP_INTERVAL
            await self._advance_frontier()
        for topic in INPUTS:
            idle = sweep
            while (entries := self.backlog.take(topic)) or idle:
                while await self._apply(topic, entries):
                    entries = []
                idle = False

    async def _advance_frontier(self) -> None:
        seen = self.survey
        if seen.topic_ids == self._claim.topic_ids:
            stored = await self._database.table("positions")
            self._frontier.advance(read_positions(stored, seen.topic_ids, seen.ends), seen)

    async def _apply(self, topic: Topic, entries: list[tuple[Lane, Entry]]) -> bool:
        """Commit one batch, and return whether more sessions may be due to time out."""
        await self._replica.catch_up(self._claim.owner)
        positions = {lane: it for lane, it in self._claim.positions.items() if lane.topic is topic}
        batch, timed_out = Batch(topic, positions), {}
        foretold = await Foretold.among(self._database, (entry for _, entry in entries))
        batch.sort(entries, self._erasures, foretold)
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
        own = min(now if self.backlog.is_drained(lane) else it for lane, it in batch.clocks.items())
        return {lane.partition: min(own, self._time_limit(lane)) for lane in batch.clocks}

    def _time_limit(self, lane: Lane) -> int:
        return self._frontier.time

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
        if receipt.backlog > BACKLOG_CAP * (1 + len(self._replica.model.item_ids) // CAP_ITEMS):
            await take_snapshot(self._database)
        while receipt.unsent > _UNSENT_CAP and await unsent(self._database, change.lanes):
            await asyncio.sleep(0.05)
