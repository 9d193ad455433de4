"""Raises one alarm for each shift in what visitors do, and follows it to its end."""

from heapq import merge
from itertools import repeat
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.formats import Versioned, check_format
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.monitoring.shifts.moves import Move, describe, note
from trodden.models.monitoring.shifts.recovery import Outcome, Recovery
from trodden.models.monitoring.shifts.watches import Finding, SearchWatch, ViewWatch

FORMAT = 1

# In blocks
_UNFOLDING = 8  # after an alarm, in which whatever else moves is part of the same shift
_RAMP = 40  # and in which a theme that moves on in the same direction is
_NEWS = 2  # between two reports on a shift

_Source = Literal["views", "searches"]


class Shift(msgspec.Struct):
    number: int  # from 1
    raised: int  # epoch milliseconds
    began: int
    description: str
    before: float | None = None  # usefulness. None if only searches moved, or none was measured
    lowest: float | None = None
    outcome: Outcome = "open"
    views: int | None = None  # that recovery took, or after which it settled
    level: float | None = None  # usefulness at the end, or so far

    def aftermath(self) -> str:
        if self.before is None:
            return "No effect on recommendations was measured."
        fell = f"Usefulness fell from {self.before:.1%} to {self.lowest:.1%}"
        match self.outcome:
            case "recovered":
                return f"{fell}, and recovered in about {self.views:,} views."
            case "settled":
                return f"{fell}, and settled at {self.level:.1%} after {self.views:,} views."
            case "unharmed":
                levels = f"{self.before:.1%} before, {self.level:.1%} after"
                return f"Usefulness had no clear dip: {levels}."
        course = f"Usefulness was {self.before:.1%} before and {self.lowest:.1%} at its lowest"
        if self.outcome == "overtaken":
            return f"{course}, and stood at {self.level:.1%} when the next shift came."
        return f"{course}. It is at {self.level:.1%}, and still being watched."


class _Alarm(msgspec.Struct):
    """The latest that a watch has raised or joined."""

    number: int
    first: int  # the watch's count of blocks when the shift began
    heard: int  # and when it was found, or last found to go on
    earliest: int  # it began between these times
    latest: int

    def coincides(self, other: "_Alarm") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


class _State(msgspec.Struct):
    format: int
    views: ViewWatch
    searches: SearchWatch
    alarms: dict[_Source, _Alarm] = {}
    shifts: dict[int, Shift] = {}  # of those, by number
    moves: dict[int, list[Move]] = {}
    recovery: Recovery | None = None  # from the views' alarm


class ShiftDetector:
    """Goes on from what `stored` gave, or starts afresh."""

    def __init__(self, stored: bytes | None = None) -> None:
        if stored is None:
            self._state = _State(FORMAT, ViewWatch.new(), SearchWatch.new())
        else:
            found = msgspec.msgpack.decode(stored, type=Versioned).format
            check_format("The shift detector's state", found, FORMAT)
            self._state = msgspec.msgpack.decode(stored, type=_State, dec_hook=_unpack)
        self._changed: dict[int, Shift] = {}

    def stored(self) -> bytes:
        return msgspec.msgpack.encode(self._state, enc_hook=_pack)

    def observe(self, predictions: PredictionRecords) -> list[Shift]:
        """Returns the shifts that these raise or change, as they now stand."""
        state = self._state
        views, names = state.views.take(predictions)
        blocks = zip(views, repeat(True)), zip(state.searches.take(predictions), repeat(False))
        for block, of_views in merge(*blocks, key=lambda pair: pair[0].end):
            if of_views:
                state.views.add(block, names)
                self._follow_recovery()
                self._look("views", state.views)
            else:
                state.searches.add(block)
                self._look("searches", state.searches)
        changed, self._changed = self._changed, {}
        return [changed[number] for number in sorted(changed)]

    def _look(self, source: _Source, watch: ViewWatch | SearchWatch) -> None:
        alarm = self._state.alarms.get(source)
        if alarm and (age := watch.blocks - alarm.heard) <= _UNFOLDING:
            if age % _NEWS == 0:
                self._describe(alarm, watch.findings() + watch.findings(watch.blocks - alarm.first))
            if age == _UNFOLDING:  # what has come since the alarm is the new normal
                watch.history.forget(but=_UNFOLDING)
        elif findings := watch.findings():
            if alarm and age < _RAMP and self._goes_on(alarm, findings):
                alarm.heard = watch.blocks
            else:
                alarm = self._raise(source, watch, findings[0])
            alarm.first = watch.blocks - sum(watch.history.lengths[findings[0].change.cut :])
            self._describe(alarm, findings)

    def _goes_on(self, alarm: _Alarm, findings: list[Finding]) -> bool:
        known, lead = self._state.moves[alarm.number], findings[0].move
        return all(it.move.kind == "theme" for it in findings) and any(map(lead.continues, known))

    def _raise(self, source: _Source, watch: ViewWatch | SearchWatch, lead: Finding) -> _Alarm:
        """Or join the other watch's alarm, if that is about the same moment."""
        state, now = self._state, watch.history.now
        began = min(watch.history.starts[lead.change.cut], now)
        fresh = Shift(max(state.shifts, default=0) + 1, now, began, "", outcome="unharmed")
        alarm = _Alarm(fresh.number, 0, watch.blocks, began - (now - began), now)
        last = state.alarms.pop(source, None)
        if last and source == "views" and state.shifts[last.number].outcome == "open":
            self._update(last.number, outcome="overtaken")
        for other in state.alarms.values():
            if alarm.coincides(other) and (last is None or last.number < other.number):
                alarm.number = other.number
        state.alarms[source] = alarm
        numbers = [it.number for it in state.alarms.values()]
        state.shifts = {number: state.shifts.get(number, fresh) for number in numbers}
        state.moves = {number: state.moves.get(number, []) for number in numbers}
        if source == "views":
            state.recovery = Recovery.after(lead.change, watch.history)
            self._judge()
        return alarm

    def _describe(self, alarm: _Alarm, findings: list[Finding]) -> None:
        moves = self._state.moves[alarm.number]
        note(moves, (it.move for it in findings))
        self._update(alarm.number, description=describe(moves))

    def _follow_recovery(self) -> None:
        if recovery := self._state.recovery:
            recovery.follow(self._state.views.history)
            if len(recovery.counts) % _NEWS == 0:
                self._judge()

    def _judge(self) -> None:
        """A shift that has settled is still followed, quietly, since it may yet recover."""
        state = self._state
        if recovery := state.recovery:
            shift, verdict = state.shifts[state.alarms["views"].number], recovery.judge()
            if recovery.is_over or not verdict.outcome == shift.outcome == "settled":
                self._update(shift.number, before=recovery.before, **verdict._asdict())
            if recovery.is_over or verdict.outcome in ("recovered", "unharmed"):
                state.recovery = None

    def _update(self, number: int, /, **fields: Any) -> None:
        shift = replace(self._state.shifts[number], **fields)
        if shift != self._state.shifts[number]:
            self._state.shifts[number] = self._changed[number] = shift


def _pack(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack(_: type, packed: tuple[str, list[int], bytes]) -> Array:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
