"""Marks records that are forwarded to their visitor's home, and tells how far all have come."""

from collections.abc import Collection, Mapping

from aiokafka import ConsumerRecord

from trodden.streams.store.positions import Position
from trodden.streams.store.topics import Lane, Survey, Topic

_ORIGIN = "trodden-origin"  # a header: topic id/partition@offset
_PATIENCE = 600_000  # milliseconds after which a record that has not come has gone to retention


def lane_name(lane: Lane, position: Position) -> str:
    return f"{position.topic_id}/{lane.partition}"


def origin_header(name: str, offset: int) -> tuple[str, bytes]:
    return _ORIGIN, f"{name}@{offset}".encode()


def origin_of(record: ConsumerRecord) -> tuple[str, int] | None:
    """The name of the lane that forwarded the record, and its offset there."""
    name, _, offset = (dict(record.headers).get(_ORIGIN) or b"").partition(b"@")
    if offset.isdigit() and len(offset) < 19:
        return name.decode(errors="replace"), int(offset)
    return None


class Frontier:
    """The time up to which other workers have passed on all live events of some lanes' visitors.

    A visitor who fell idle any sooner would forget their ids, and take such an event for late.
    """

    def __init__(self, own: Collection[Lane]) -> None:
        self.time = 0
        self._own = {lane for lane in own if lane.topic is Topic.EVENTS}
        self._next, self._since = 0, 0
        self._awaited: list[tuple[Lane, str, int]] = []  # home, origin and offset, for `_next`

    def advance(self, positions: Mapping[Lane, Position], survey: Survey) -> None:
        if not self._pass(positions, survey):
            return
        live = {lane: it for lane, it in positions.items() if lane.topic is Topic.EVENTS}
        behind = [it for it in live.keys() - self._own if live[it].offset < survey.ends[it]]
        self._next = min([survey.time, *(live[lane].clock for lane in behind)])
        self._since = survey.time
        self._awaited = [
            (home, lane_name(lane, position), position.sent[home.partition])
            for lane, position in live.items()
            for home in self._own
            if home.partition in position.sent
        ]
        self._pass(positions, survey)

    def _pass(self, positions: Mapping[Lane, Position], survey: Survey) -> bool:
        overdue = survey.time > self._since + _PATIENCE
        for home, origin, offset in self._awaited:
            lost = overdue and positions[home].offset >= survey.ends[home]
            if positions[home].forwarded.get(origin, -1) < offset and not lost:
                return False
        self.time = max(self.time, self._next)
        return True
