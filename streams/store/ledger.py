"""A worker's claim to some lanes, and the one atomic commit that stores a batch under it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

import msgspec

from trodden.models.errors import ServiceError
from trodden.models.recommend.lesson import Lesson
from trodden.models.recommend.step import Updated
from trodden.streams.store.database import FORMAT, Database, script
from trodden.streams.store.outbox import packed
from trodden.streams.store.parcels import Outgoing, encode
from trodden.streams.store.positions import Position, read_positions
from trodden.streams.store.topics import Lane, Topic

VISITOR_MEMORY = 90 * 24 * 3600  # seconds for which a silent visitor is remembered

_KEYS = "owners", "positions", "head", "lessons", "counts", "foretold", "vetted", "backup"


@dataclass
class LaneChange:
    position: Position
    visitors: dict[str, Updated] = field(default_factory=dict)
    parcels: defaultdict[Lane, list[Outgoing]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class Change:
    """All that one batch did."""

    lanes: dict[Lane, LaneChange]
    lesson: Lesson = field(default_factory=Lesson)
    counts: Counter[str] = field(default_factory=Counter)
    logins: list[tuple[str, str, int]] = field(default_factory=list)  # user, anonymous id, time
    erased: list[str] = field(default_factory=list)  # whose logins and replayed state must go
    foretold: dict[str, int] = field(default_factory=dict)  # see agents/foretold.py


class Receipt(NamedTuple):
    lesson_id: str
    after: str  # the id of the lesson before it
    backlog: int  # bytes of lessons since the last snapshot
    unsent: int  # commits in the longest outbox


class Claim:
    """One worker's right to commit to some lanes, until another claims any of them."""

    def __init__(self, database: Database, topic_ids: Mapping[Topic, str], warrant: str) -> None:
        self.owner, self.topic_ids, self.warrant = uuid4().hex, topic_ids, warrant
        self.positions: dict[Lane, Position] = {}
        self._database = database
        self._stored: dict[Lane, str] = {}
        self._script = database.redis.register_script(script("commit"))

    async def take(self, lanes: Collection[Lane]) -> None:
        key, owners = self._database.key, self._database.key("owners")
        # This fails at once if Redis is full, which spares loading a replica in vain.
        await self._database.redis.setnx(key("format"), FORMAT)
        claims = (("HSET", owners, lane, self.owner) for lane in lanes)
        if not await self._database.even_if_full(*claims, warrant=self.warrant):
            raise ServiceError("Redis has been wiped or restarted.")
        stored = await self._database.table("positions")
        self._stored = {lane: stored.get(str(lane), "") for lane in lanes}
        self.positions = read_positions(stored, self.topic_ids, lanes)

    def remade(self) -> set[Topic]:
        """The topics of which the stored positions are about an earlier one of the same name."""
        return {
            lane.topic
            for lane, stored in self._stored.items()
            if stored and self.topic_ids[lane.topic] not in stored
        }

    async def commit(self, change: Change) -> Receipt:
        database, lanes = self._database, change.lanes
        positions = {
            lane: msgspec.structs.replace(it.position, commits=it.position.commits + 1)
            for lane, it in lanes.items()
        }
        stored = {lane: encode(position).decode() for lane, position in positions.items()}
        replayed = database.visitor_prefix(Topic.REPLAY)
        plan = {
            "warrant": self.warrant,
            "owner": self.owner,
            "memory": VISITOR_MEMORY,
            "counts": change.counts,
            "logins": [(database.merged(user), *rest) for user, *rest in change.logins],
            "deleted": [
                key for who in change.erased for key in (replayed + who, database.merged(who))
            ],
            "foretold": change.foretold,
            "lanes": [self._lane_plan(lane, lanes[lane], stored[lane]) for lane in lanes],
        }
        states = b"".join([it.state for lane in lanes.values() for it in lane.visitors.values()])
        outboxes = [packed(lane.parcels) for lane in lanes.values()]
        reply = await self._script(
            keys=list(map(database.key, _KEYS)),
            args=[encode(plan), msgspec.msgpack.encode(change.lesson), states, *outboxes],
        )
        if reply is None:
            raise ServiceError("Redis refused a commit after a rebalance or a restart.")
        self.positions |= positions
        self._stored |= stored
        return Receipt(reply[0].decode(), reply[1].decode(), *reply[2:])

    def _lane_plan(self, lane: Lane, change: LaneChange, position: str) -> dict[str, object]:
        return {
            "name": str(lane),
            "expected": self._stored[lane],
            "position": position,
            "prefix": self._database.visitor_prefix(lane.topic),
            "active": self._database.active(lane),
            "outbox": self._database.outbox(lane),
            "visitors": [(who, len(it.state), it.heard) for who, it in change.visitors.items()],
        }
