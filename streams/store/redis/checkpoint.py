"""How far each partition has been applied, and the one atomic commit that stores a batch."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

import msgspec

from trodden.models.errors import ServiceError
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.visitor.storage import VisitorUpdate
from trodden.streams.store.kafka.producer import OutgoingRecord, encode
from trodden.streams.store.kafka.topics import Partition, Topic
from trodden.streams.store.redis.database import FORMAT, Database, script
from trodden.streams.store.redis.outbox import packed


class Position(msgspec.Struct, frozen=True):
    topic_id: str = ""
    offset: int = 0  # of the next record to apply
    ingestion_time: int = msgspec.field(default=0, name="clock")  # of the last one applied
    forwarded: dict[str, int] = {}  # by lane of origin, the last offset that came from there
    sent: dict[int, int] = {}  # by home partition, the last offset that was forwarded there
    watermark: int = msgspec.field(
        default=0, name="horizon"
    )  # by which its sessions have been timed out
    commits: int = 0  # so that no commit leaves a position as it was, and none can run twice


def read_position(stored: str | None, topic_id: str) -> Position:
    """Offsets into an earlier topic of the same name mean nothing in this one."""
    position = msgspec.json.decode(stored, type=Position) if stored else Position()
    return position if position.topic_id == topic_id else Position(topic_id)


def read_positions(
    stored: Mapping[str, str], topic_ids: Mapping[Topic, str], partitions: Iterable[Partition]
) -> dict[Partition, Position]:
    return {
        partition: read_position(stored.get(str(partition)), topic_ids[partition.topic])
        for partition in partitions
    }


async def lag(
    database: Database, topic_ids: Mapping[Topic, str], ends: Mapping[Partition, int]
) -> dict[Partition, int]:
    """How many records before these offsets are still to be applied."""
    positions = read_positions(await database.table(database.keys.positions), topic_ids, ends)
    return {partition: max(0, end - positions[partition].offset) for partition, end in ends.items()}


VISITOR_MEMORY = 90 * 24 * 3600  # seconds for which a silent visitor is remembered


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
    after: str  # the id of the lesson before it
    backlog: int  # bytes of lessons since the last snapshot
    unsent: int  # commits in the longest outbox


class Lease:
    """One worker's right to commit to some lanes, until another claims any of them."""

    def __init__(
        self, database: Database, topic_ids: Mapping[Topic, str], fencing_token: str
    ) -> None:
        self.owner, self.topic_ids, self.fencing_token = uuid4().hex, topic_ids, fencing_token
        self.positions: dict[Partition, Position] = {}
        self._database = database
        self._stored: dict[Partition, str] = {}
        self._script = database.redis.register_script(script("commit"))
        keys = database.keys
        self._keys = [keys.owners, keys.positions, keys.head, keys.deltas, keys.counts]
        self._keys += [keys.future_dated, keys.fencing_token, keys.backup]

    async def take(self, partitions: Collection[Partition]) -> None:
        keys = self._database.keys
        # From here on, an older release must keep out. If Redis is full this fails at once, which
        # spares loading a replica in vain.
        await self._database.redis.set(keys.format, FORMAT)
        claims = (("HSET", keys.owners, partition, self.owner) for partition in partitions)
        if not await self._database.even_if_full(*claims, fencing_token=self.fencing_token):
            raise ServiceError("Redis has been wiped or restarted.")
        stored = await self._database.table(self._database.keys.positions)
        self._stored = {partition: stored.get(str(partition), "") for partition in partitions}
        self.positions = read_positions(stored, self.topic_ids, partitions)

    def remade(self) -> set[Topic]:
        """The topics of which the stored positions are about an earlier one of the same name."""
        return {
            partition.topic
            for partition, stored in self._stored.items()
            if stored and self.topic_ids[partition.topic] not in stored
        }

    async def commit(self, change: Checkpoint) -> CommitResult:
        database, partitions = self._database, change.partitions
        positions = {
            partition: msgspec.structs.replace(it.position, commits=it.position.commits + 1)
            for partition, it in partitions.items()
        }
        stored = {partition: encode(position).decode() for partition, position in positions.items()}
        replayed = database.keys.visitor_prefix(Topic.REPLAY)
        plan = {
            "fencing_token": self.fencing_token,
            "owner": self.owner,
            "memory": VISITOR_MEMORY,
            "counts": change.counts,
            "logins": [(database.keys.merged(user), *rest) for user, *rest in change.logins],
            "deleted": [
                key for who in change.erased for key in (replayed + who, database.keys.merged(who))
            ],
            "future_dated": change.future_dated,
            "partitions": [
                self._partition_plan(partition, partitions[partition], stored[partition])
                for partition in partitions
            ],
        }
        states = b"".join(
            [it.state for partition in partitions.values() for it in partition.visitors.values()]
        )
        outboxes = [packed(partition.batches) for partition in partitions.values()]
        reply = await self._script(
            keys=self._keys,
            args=[
                encode(plan),
                *map(msgspec.msgpack.encode, (change.delta, change.predictions)),
                states,
                *outboxes,
            ],
        )
        if reply is None:
            raise ServiceError("Redis refused a commit after a rebalance or a restart.")
        self.positions |= positions
        self._stored |= stored
        return CommitResult(reply[0].decode(), reply[1].decode(), *reply[2:])

    def _partition_plan(
        self, partition: Partition, change: PartitionCheckpoint, position: str
    ) -> dict[str, object]:
        return {
            "name": str(partition),
            "expected": self._stored[partition],
            "position": position,
            "prefix": self._database.keys.visitor_prefix(partition.topic),
            "active": self._database.keys.active(partition),
            "outbox": self._database.keys.outbox(partition),
            "visitors": [
                (who, len(it.state), it.ingestion_time) for who, it in change.visitors.items()
            ],
        }
