"""Decides which events are new, and where one session ends and the next begins."""

from enum import IntEnum

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.visitor import EVENT_IDS, IDLE_HISTORY

SESSION_TIMEOUT = 30 * 60 * 1000  # milliseconds


class Fate(IntEnum):
    APPLIED = 0
    REPEAT = 1  # its id has been applied
    LATE = 2  # it is older than the ids that are remembered
    IMPOSSIBLE = 3  # it is a move that the visitor's search does not allow


@kernel
def admit(visitor: Record, event: Record) -> Fate:
    """Remember the event's id, unless it is or may be a repeat."""
    for held in range(visitor.ids_held):
        if visitor.ids[held] == event.id:
            return Fate.REPEAT
    if visitor.late_until != 0 and event.time <= visitor.late_until:
        return Fate.LATE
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
    return Fate.APPLIED


@kernel
def ends_session(visitor: Record, event: Record) -> bool:
    """Whether the visitor's open session is over when this event happens."""
    renamed = event.session != 0 and visitor.session != 0 and event.session != visitor.session
    ended = not renamed if event.closes else renamed  # another session's end is not this one's
    return bool(ended or event.time - visitor.time > SESSION_TIMEOUT)


@kernel
def hear(visitor: Record, event: Record) -> None:
    visitor.active = True
    visitor.time = max(visitor.time, event.time)
    visitor.clock = event.clock
    if not event.closes and event.session != 0:
        visitor.session = event.session


@kernel
def forget_session(visitor: Record) -> None:
    visitor.depth = visitor.session = visitor.earned = 0
    visitor.candidates[:] = 0
    visitor.signals[:] = 0
    visitor.traces[:] = 0


@kernel
def fall_idle(visitor: Record) -> None:
    visitor.active, visitor.ids_held, visitor.late_until = False, 0, visitor.time
    visitor.steps[:] = 0
    visitor.history[IDLE_HISTORY:] = 0


@kernel
def erase(visitor: Record) -> None:
    forget_session(visitor)
    visitor.time = visitor.views = visitor.merged = 0
    visitor.history[:], visitor.concepts[:], visitor.interest[:], visitor.bought[:] = 0, 0, 0, 0
    fall_idle(visitor)
