"""A worker's claim to some lanes, and the one atomic commit that stores a batch under it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import NamedTuple
from uuid import uuid4

import msgspec

from models.errors import ServiceError
from models.recommend.lesson import Lesson
from models.recommend.step import Updated
from streams.store.database import FORMAT, Database
from streams.store.outbox import packed
from streams.store.parcels import Outgoing, encode
from streams.store.positions import Position, read_position
from streams.store.topics import Lane, Topic

VISITOR_MEMORY = 90 * 24 * 3600  # seconds for which a silent visitor is remembered

_SCRIPT = files(__package__).joinpath("commit.lua").read_text()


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


class Receipt(NamedTuple):
    lesson_id: str
    after: str  # the id of the lesson before it
    backlog: int  # bytes of lessons since the last snapshot
    unsent: int  # commits in the longest outbox


class Claim:
    """One worker's right to commit to some lanes, until another claims any of them."""

    def __init__(self, database: Database, topic_ids: Mapping[Topic, str]) -> None:
        self.owner = uuid4().hex
        self.positions: dict[Lane, Position] = {}
        self._database, self._topic_ids = database, topic_ids
        self._stored: dict[Lane, str] = {}
        self._script = database.redis.register_script(_SCRIPT)

    async def take(self, lanes: Collection[Lane], head: str, known: Mapping[str, str]) -> None:
        """If Redis has been wiped, it starts again from this lesson id and these positions."""
        key, names = self._database.key, list(map(str, lanes))
        transaction = self._database.redis.pipeline().setnx(key("head"), head)
        transaction.setnx(key("format"), FORMAT)
        for name, position in known.items():
            transaction.hsetnx(key("positions"), name, position)
        transaction.hset(key("owners"), mapping=dict.fromkeys(names, self.owner))
        *_, found = await transaction.hmget(key("positions"), names).execute()
        for lane, stored in zip(lanes, found, strict=True):
            self._stored[lane] = (stored or b"").decode()
            self.positions[lane] = read_position(stored, self._topic_ids[lane.topic])

    async def commit(self, change: Change) -> Receipt:
        database, lanes = self._database, change.lanes
        positions = {
            lane: msgspec.structs.replace(it.position, commits=it.position.commits + 1)
            for lane, it in lanes.items()
        }
        stored = {lane: encode(position).decode() for lane, position in positions.items()}
        plan = {
            "owner": self.owner,
            "memory": VISITOR_MEMORY,
            "counts": change.counts,
            "logins": [(database.merged(user), *rest) for user, *rest in change.logins],
            "moves": encode({str(lane): text for lane, text in stored.items()}).decode(),
            "lanes": [self._lane_plan(lane, lanes[lane], stored[lane]) for lane in lanes],
        }
        states = b"".join([it.state for lane in lanes.values() for it in lane.visitors.values()])
        outboxes = [packed(lane.parcels) for lane in lanes.values()]
        reply = await self._script(
            keys=list(map(database.key, ("owners", "positions", "head", "lessons", "counts"))),
            args=[encode(plan), msgspec.msgpack.encode(change.lesson), states, *outboxes],
        )
        if reply is None:
            raise ServiceError("Redis refused a commit, since its partitions have changed hands.")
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
