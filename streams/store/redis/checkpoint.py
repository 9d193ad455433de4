"""How far each partition has been applied, and the one atomic commit that stores a batch."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple
from uuid import uuid4

import msgspec

from trodden.models.errors import ServiceError
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.visitor.storage import VisitorUpdate
from trodden.streams.store.kafka.producer import OutgoingRecord, encode
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis.counts import as_fields
from trodden.streams.store.redis.database import FORMAT, Command, Database, script
from trodden.streams.store.redis.outbox import packed
from trodden.streams.store.redis.transaction import run_checked

VISITOR_TTL = 90 * 24 * 3600  # seconds for which a silent visitor is remembered
PAUSED = "A rollback or a recovery of Redis has paused the workers."

_MSETEX_SINCE = 8, 4  # without that command, the states' expiry costs Redis as much as they do


class MappedPosition(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far the site's own topics have been read. It outlasts their mappings."""

    offsets: dict[str, int] = {}  # by origin, that of the next record
    sent: dict[int, tuple[str, int]] = {}  # by home, the origin and offset last forwarded there
    faults: dict[str, str] = {}  # by topic, why it cannot be read
    truncations: dict[str, int] = {}  # by origin, how often Kafka has lost its end

    def sender(self, origin: str, part: int = 0) -> str:
        """A name under which offsets only rise, for a record's first event or a further one."""
        truncations = self.truncations.get(origin, 0)
        return f"{origin}+{truncations}+{part}" if truncations or part else origin


class Position(msgspec.Struct, frozen=True):
    topic_id: str = ""
    offset: int = 0  # of the next record to apply
    ingestion_time: int = msgspec.field(default=0, name="clock")  # of the last one applied
    forwarded: dict[str, int] = {}  # by origin, the last offset that came from there
    sent: dict[int, int] = {}  # by home partition, the last offset that was forwarded there
    watermark: int = msgspec.field(default=0, name="horizon")  # by which sessions have timed out
    commits: int = 0  # so that no commit leaves a position as it was, and none can run twice
    mapped: MappedPosition = MappedPosition()


def read_position(stored: str | None, topic_id: str) -> Position:
    """Offsets into an earlier topic of the same name mean nothing in this one.

    Those into the site's own topics still hold.
    """
    position = msgspec.json.decode(stored, type=Position) if stored else Position()
    if position.topic_id == topic_id:
        return position
    return Position(topic_id, forwarded=position.forwarded, mapped=position.mapped)


def read_positions(
    stored: Mapping[str, str], topic_ids: Mapping[Topic, str], partitions: Iterable[Partition]
) -> dict[Partition, Position]:
    return {it: read_position(stored.get(str(it)), topic_ids[it.topic]) for it in partitions}


async def stored_positions(
    database: Database, topic_ids: Mapping[Topic, str], partitions: Iterable[Partition]
) -> dict[Partition, Position]:
    return read_positions(await database.table(database.keys.positions), topic_ids, partitions)


async def lag(
    database: Database, topic_ids: Mapping[Topic, str], ends: Mapping[Partition, int]
) -> dict[Partition, int]:
    """How many records before these offsets are still to be applied."""
    positions = await stored_positions(database, topic_ids, ends)
    return {partition: max(0, end - positions[partition].offset) for partition, end in ends.items()}


@dataclass
class PartitionCheckpoint:
    position: Position
    visitors: dict[str, VisitorUpdate] = field(default_factory=dict)
    batches: defaultdict[Partition, list[OutgoingRecord]] = field(
        default_factory=lambda: defaultdict(list)
    )


@dataclass
class Checkpoint:
    """All that one batch did."""

    partitions: dict[Partition, PartitionCheckpoint]
    delta: ModelDelta = field(default_factory=ModelDelta)
    predictions: PredictionRecords = field(default_factory=PredictionRecords)
    counts: Counter[str] = field(default_factory=Counter)
    logins: list[tuple[str, str, int]] = field(default_factory=list)  # user, anonymous id, time
    erased: list[str] = field(default_factory=list)  # whose logins and replayed state must go
    future_dated: dict[str, int] = field(default_factory=dict)  # see agents/future_dated.py


class CommitResult(NamedTuple):
    delta_id: str
    after: str  # the id of the delta before it
    delta_bytes: int  # in the stream since the last snapshot
    unsent: int  # commits in the longest outbox


class Lease:
    """One worker's right to commit to some partitions, until another claims any of them."""

    def __init__(
        self, database: Database, topic_ids: Mapping[Topic, str], fencing_token: str
    ) -> None:
        self.owner, self.topic_ids, self.fencing_token = uuid4().hex, topic_ids, fencing_token
        self.positions: dict[Partition, Position] = {}
        self._database = database
        self._stored: dict[Partition, str] = {}
        self._has_msetex = False

    async def take(self, partitions: Collection[Partition]) -> None:
        keys = self._database.keys
        # From here on, an older release must keep out. If Redis is full this fails at once, which
        # spares loading a replica in vain.
        await self._database.redis.set(keys.format, FORMAT)
        claims = (("HSET", keys.owners, partition, self.owner) for partition in partitions)
        if not await self._database.even_if_full(*claims, fencing_token=self.fencing_token):
            raise ServiceError(PAUSED)
        self._has_msetex = await self._database.version() >= _MSETEX_SINCE
        stored = await self._database.table(keys.positions)
        self._stored = {partition: stored.get(str(partition), "") for partition in partitions}
        self.positions = read_positions(stored, self.topic_ids, partitions)

    def offsets(self) -> dict[Partition, int]:
        return {partition: position.offset for partition, position in self.positions.items()}

    def recreated_topics(self) -> set[Topic]:
        """The topics of which the stored positions are about an earlier one of the same name."""
        return {
            partition.topic
            for partition, stored in self._stored.items()
            if stored and self.topic_ids[partition.topic] not in stored
        }

    async def commit(self, checkpoint: Checkpoint) -> CommitResult:
        """Store all of the checkpoint, or nothing."""
        keys = self._database.keys
        positions = {
            partition: msgspec.structs.replace(it.position, commits=it.position.commits + 1)
            for partition, it in checkpoint.partitions.items()
        }
        stored = {partition: encode(position).decode() for partition, position in positions.items()}
        expected = encode({str(it): self._stored[it] for it in positions})
        # Nobody else moves these positions without first taking the token or the partitions.
        watched = keys.fencing_token, keys.owners
        check = _eval(
            "may_commit", [*watched, keys.positions], self.fencing_token, self.owner, expected
        )
        reply = await run_checked(self._database, watched, check, self._writes(checkpoint, stored))
        if reply is None:
            raise ServiceError("Redis refused a commit after a rebalance, a rollback or a restart.")
        self.positions |= positions
        self._stored |= stored
        return CommitResult(reply[0].decode(), reply[1].decode(), *reply[2:])

    def _writes(self, checkpoint: Checkpoint, positions: Mapping[Partition, str]) -> list[Command]:
        keys, partitions = self._database.keys, checkpoint.partitions
        states, writes = dict[str, bytes](), list[Command]()
        for partition, owned in partitions.items():
            prefix, visitors = keys.visitor_prefix(partition.topic), owned.visitors.items()
            states |= {prefix + who: it.state for who, it in visitors}
            if active := [(time, who) for who, (_, time) in visitors if time is not None]:
                writes.append(("ZADD", keys.active(partition), *chain.from_iterable(active)))
        pairs = [*chain.from_iterable(states.items())]
        if states:
            writes.append(_eval("keep_for_backup", [keys.backup], encode(list(states))))
            expiring = "MSETEX", len(states), *pairs, "EX", VISITOR_TTL
            writes.append(expiring if self._has_msetex else ("MSET", *pairs))

        replayed, deleted = keys.visitor_prefix(Topic.REPLAY), [k for k in states if not states[k]]
        deleted += [key for who in checkpoint.erased for key in (replayed + who, keys.merged(who))]
        plan = {
            "owner": self.owner,
            "ttl": str(VISITOR_TTL),
            "expiring": [] if self._has_msetex else list(states),
            "counts": as_fields(checkpoint.counts),
            "logins": [(keys.merged(user), *rest) for user, *rest in checkpoint.logins],
            "deleted": deleted,
            "future_dated": checkpoint.future_dated,
            "partitions": [self._plan(it, partitions[it], positions[it]) for it in partitions],
        }
        learned = map(msgspec.msgpack.encode, (checkpoint.delta, checkpoint.predictions))
        outboxes = [packed(owned.batches) for owned in partitions.values()]
        changed = [keys.positions, keys.head, keys.deltas, keys.counts, keys.future_dated]
        return [*writes, _eval("commit", changed, encode(plan), *learned, *outboxes)]

    def _plan(self, partition: Partition, owned: PartitionCheckpoint, position: str) -> object:
        keys = self._database.keys
        return {
            "name": str(partition),
            "position": position,
            "active": keys.active(partition),
            "outbox": keys.outbox(partition),
            "idle": [who for who, it in owned.visitors.items() if it.ingestion_time is None],
        }


def _eval(name: str, keys: list[str], *arguments: object) -> Command:
    """It sends the text, since a script that Redis lacked would fail after the other commands."""
    return "EVAL", script(name), len(keys), *keys, *arguments
