"""Decides which events are new, and where one session ends and the next begins."""

from enum import IntEnum

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.hashing import mix
from trodden.models.recommend.visitor.record import EVENT_IDS, IDLE_HISTORY, STEP_BYTES

SESSION_TIMEOUT = 30 * 60 * 1000  # milliseconds


class EventStatus(IntEnum):
    APPLIED = 0
    REPEAT = 1  # its id has been applied
    LATE = 2  # it is older than the ids that are remembered
    IMPOSSIBLE = 3  # it is a move that the visitor's search does not allow


@kernel
def deduplicate(visitor: Record, event: Record) -> EventStatus:
    """Remember the event's id, unless it is or may be a repeat."""
    for held in range(visitor.ids_held):
        if visitor.ids[held] == event.id:
            return EventStatus.REPEAT
    if visitor.late_until != 0 and event.time <= visitor.late_until:
        return EventStatus.LATE
    half = EVENT_IDS // 2
    if visitor.ids_held == EVENT_IDS:
        for held in range(half):
            visitor.ids[held] = visitor.ids[half + held]
        visitor.ids_held = half
        # Logs with coarse times give many events the same one, so the latest time stays open.
        visitor.late_until = min(visitor.halfway_time, visitor.time - 1)
    if visitor.ids_held == half:
        visitor.halfway_time = visitor.time
    visitor.ids[visitor.ids_held] = event.id
    visitor.ids_held += 1
    return EventStatus.APPLIED


@kernel
def is_new_step(visitor: Record, item_key: int) -> bool:
    """Mark the step to this item, and return whether it is worth learning from.

    Each step sets a bit of the visitor's first row of marks, or else of the second, and teaches
    nothing if both were set. So between two idle spells a visitor, or a crawler, teaches any step
    twice at most, and 2,048 in all. Steps share bits, which in a session of 300 different ones
    mutes about one in a hundred.
    """
    bit = mix(visitor.history[0] if visitor.depth else 0, item_key) % (8 * STEP_BYTES)
    for row in range(2):
        if not visitor.steps[row, bit // 8] >> bit % 8 & 1:
            visitor.steps[row, bit // 8] |= 1 << bit % 8
            return True
    return False


@kernel
def ends_session(visitor: Record, event: Record) -> bool:
    """Whether the visitor's open session is over when this event happens."""
    renamed = event.session != 0 and visitor.session != 0 and event.session != visitor.session
    ended = not renamed if event.closes else renamed  # another session's end is not this one's
    return bool(ended or event.time - visitor.time > SESSION_TIMEOUT)


@kernel
def mark_active(visitor: Record, event: Record) -> None:
    visitor.active = True
    visitor.time = max(visitor.time, event.time)
    visitor.ingestion_time = event.ingestion_time
    if not event.closes and event.session != 0:
        visitor.session = event.session


@kernel
def forget_session(visitor: Record) -> None:
    visitor.depth = visitor.session = visitor.earned = 0
    visitor.candidates[:], visitor.signals[:], visitor.slots[:], visitor.traces[:] = 0, 0, 0, 0


@kernel
def mark_idle(visitor: Record) -> None:
    visitor.active, visitor.ids_held, visitor.late_until = False, 0, visitor.time
    visitor.steps[:] = 0
    visitor.history[IDLE_HISTORY:] = 0


@kernel
def erase(visitor: Record) -> None:
    forget_session(visitor)
    visitor.time = visitor.views = visitor.merged = 0
    visitor.history[:], visitor.concepts[:], visitor.interest[:], visitor.bought[:] = 0, 0, 0, 0
    mark_idle(visitor)
