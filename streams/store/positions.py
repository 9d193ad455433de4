"""How far each lane has been applied."""

from collections.abc import Iterable, Mapping

import msgspec

from trodden.streams.store.database import Database
from trodden.streams.store.topics import Lane, Topic


class Position(msgspec.Struct, frozen=True):
    topic_id: str = ""
    offset: int = 0  # of the next record to apply
    clock: int = 0  # of the last one applied
    forwarded: dict[str, int] = {}  # by lane of origin, the last offset that came from there
    sent: dict[int, int] = {}  # by home partition, the last offset that was forwarded there
    horizon: int = 0  # the clock time by which its sessions have been timed out
    commits: int = 0  # so that no commit leaves a position as it was, and none can run twice


def read_position(stored: str | None, topic_id: str) -> Position:
    """Offsets into an earlier topic of the same name mean nothing in this one."""
    position = msgspec.json.decode(stored, type=Position) if stored else Position()
    return position if position.topic_id == topic_id else Position(topic_id)


def read_positions(
    stored: Mapping[str, str], topic_ids: Mapping[Topic, str], lanes: Iterable[Lane]
) -> dict[Lane, Position]:
    return {lane: read_position(stored.get(str(lane)), topic_ids[lane.topic]) for lane in lanes}


async def lag(
    database: Database, topic_ids: Mapping[Topic, str], ends: Mapping[Lane, int]
) -> dict[Lane, int]:
    """How many records before these offsets are still to be applied."""
    positions = read_positions(await database.table("positions"), topic_ids, ends)
    return {lane: max(0, end - positions[lane].offset) for lane, end in ends.items()}
