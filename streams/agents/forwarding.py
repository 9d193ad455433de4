"""Marks records that are forwarded to their visitor's home, and tells how far all have come."""

from collections.abc import Collection, Mapping

from aiokafka import ConsumerRecord

from trodden.streams.store.kafka.topics import Partition, PartitionOffsets, Topic
from trodden.streams.store.redis.checkpoint import Position

_ORIGIN = "trodden-origin"  # a header: topic id/partition@offset
_PATIENCE = 600_000  # milliseconds after which a record that has not come has gone to retention


def partition_name(partition: Partition, position: Position) -> str:
    return f"{position.topic_id}/{partition.number}"


def origin_header(name: str, offset: int) -> tuple[str, bytes]:
    return _ORIGIN, f"{name}@{offset}".encode()


def origin_of(record: ConsumerRecord) -> tuple[str, int] | None:
    """The name of the lane that forwarded the record, and its offset there."""
    name, _, offset = (dict(record.headers).get(_ORIGIN) or b"").partition(b"@")
    if offset.isdigit() and len(offset) < 19:
        return name.decode(errors="replace"), int(offset)
    return None


class ForwardingWatermark:
    """The time up to which other workers have passed on all live events of some lanes' visitors.

    A visitor who fell idle any sooner would forget their ids, and take such an event for late.
    """

    def __init__(self, own: Collection[Partition]) -> None:
        self.time = 0
        self._own = {partition for partition in own if partition.topic is Topic.EVENTS}
        self._next, self._since = 0, 0
        self._awaited: list[tuple[Partition, str, int]] = []  # home, origin and offset, for `_next`

    def advance(
        self, positions: Mapping[Partition, Position], fetch_offsets: PartitionOffsets
    ) -> None:
        if not self._pass(positions, fetch_offsets):
            return
        live = {
            partition: it for partition, it in positions.items() if partition.topic is Topic.EVENTS
        }
        behind = [it for it in live.keys() - self._own if live[it].offset < fetch_offsets.ends[it]]
        self._next = min(
            [fetch_offsets.time, *(live[partition].ingestion_time for partition in behind)]
        )
        self._since = fetch_offsets.time
        self._awaited = [
            (home, partition_name(partition, position), position.sent[home.number])
            for partition, position in live.items()
            for home in self._own
            if home.number in position.sent
        ]
        self._pass(positions, fetch_offsets)

    def _pass(
        self, positions: Mapping[Partition, Position], fetch_offsets: PartitionOffsets
    ) -> bool:
        overdue = fetch_offsets.time > self._since + _PATIENCE
        for home, origin, offset in self._awaited:
            lost = overdue and positions[home].offset >= fetch_offsets.ends[home]
            if positions[home].forwarded.get(origin, -1) < offset and not lost:
                return False
        self.time = max(self.time, self._next)
        return True
