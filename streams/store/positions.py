"""How far each lane has been applied."""

from collections.abc import Mapping

import msgspec

from streams.store.database import Database
from streams.store.topics import Lane, Topic


class Position(msgspec.Struct, frozen=True):
    topic_id: str = ""
    offset: int = 0  # of the next record to apply
    clock: int = 0  # of the last one applied
    forwarded: dict[str, int] = {}  # by lane of origin, the last offset that came from there
    commits: int = 0  # so that no commit leaves a position as it was, and none can run twice


def read_position(stored: bytes | None, topic_id: str) -> Position:
    """Offsets into an earlier topic of the same name mean nothing in this one."""
    position = msgspec.json.decode(stored, type=Position) if stored else Position()
    return position if position.topic_id == topic_id else Position(topic_id)


async def lag(
    database: Database, topic_ids: Mapping[Topic, str], ends: Mapping[Lane, int]
) -> dict[Lane, int]:
    """How many records before these offsets are still to be applied."""
    stored = await database.redis.hgetall(database.key("positions"))
    behind = {}
    for lane, end in ends.items():
        position = read_position(stored.get(str(lane).encode()), topic_ids[lane.topic])
        behind[lane] = max(0, end - position.offset)
    return behind
