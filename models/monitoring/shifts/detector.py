"""Raises one alarm for each shift in what visitors do, and follows it to its end."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from heapq import merge
from itertools import repeat
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.formats import Versioned, check_format
from trodden.models.monitoring.predictions import PredictionRecords
from trodden.models.monitoring.shifts.blocks import RecordBlock
from trodden.models.monitoring.shifts.descriptions import (
    Finding,
    MetricChange,
    describe,
    update_changes,
)
from trodden.models.monitoring.shifts.recovery import Outcome, UsefulnessRecovery
from trodden.models.monitoring.shifts.searches import (
    AcceptanceRecovery,
    AcceptanceReport,
    SearchMonitor,
)
from trodden.models.monitoring.shifts.views import ViewMonitor

FORMAT = 1

# In blocks
_GROUPING = 8  # after an alarm, in which whatever else moves is part of the same shift
_RAMP = 40  # and in which a theme that moves on in the same direction is
_REPORT_INTERVAL = 2  # between two reports on a shift

_Source = Literal["views", "searches"]


class Shift(msgspec.Struct):
    number: int  # from 1
    raised: int  # epoch milliseconds
    began: int
    description: str
    before: float | None = None  # usefulness. None if only searches moved, or none was measured
    lowest: float | None = None
    usefulness: Outcome = msgspec.field(default="unharmed", name="outcome")
    views: int | None = None  # that recovery took, or after which it settled
    level: float | None = None  # usefulness at the end, or so far
    acceptance: AcceptanceReport | None = None  # if searches moved

    @property
    def outcome(self) -> Outcome:
        of_searches = self.acceptance.outcome if self.acceptance else "unharmed"
        return min(self.usefulness, of_searches, key=get_args(Outcome).index)

    def aftermath(self) -> str:
        parts = [] if self.before is None else [self._describe_usefulness()]
        parts += [self.acceptance.aftermath()] if self.acceptance else []
        return " ".join(parts) or "No effect on recommendations was measured."

    def _describe_usefulness(self) -> str:
        fell = f"Usefulness fell from {self.before:.1%} to {self.lowest:.1%}"
        match self.usefulness:
            case "recovered":
                return f"{fell}, and recovered in about {self.views:,} views."
            case "settled":
                return f"{fell}, and settled at {self.level:.1%} after {self.views:,} views."
            case "unharmed":
                levels = f"{self.before:.1%} before, {self.level:.1%} after"
                return f"Usefulness had no clear dip: {levels}."
        course = f"Usefulness was {self.before:.1%} before and {self.lowest:.1%} at its lowest"
        if self.usefulness == "overtaken":
            return f"{course}, and stood at {self.level:.1%} when the next shift came."
        return f"{course}. It is at {self.level:.1%}, and still being watched."


class _LatestAlarm(msgspec.Struct):
    """The latest that a monitor has raised or joined."""

    number: int
    first: int  # the monitor's count of blocks when the shift began
    detected: int = msgspec.field(name="heard")  # and when it was last found to go on
    earliest: int  # it began between these times
    latest: int

    def coincides(self, other: "_LatestAlarm") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


class _DetectorState(msgspec.Struct):
    format: int
    views: ViewMonitor
    searches: SearchMonitor
    alarms: dict[_Source, _LatestAlarm] = {}
    shifts: dict[int, Shift] = {}  # of those, by number
    changes: dict[int, list[MetricChange]] = msgspec.field(default={}, name="moves")
    recovery: UsefulnessRecovery | None = None  # from the views' alarm
    acceptance: AcceptanceRecovery | None = None  # from the searches'


class ShiftDetector:
    """Goes on from what `stored` gave, or starts afresh."""

    def __init__(self, stored: bytes | None = None) -> None:
        if stored is None:
            self._state = _DetectorState(FORMAT, ViewMonitor.new(), SearchMonitor.new())
        else:
            found = msgspec.msgpack.decode(stored, type=Versioned).format
            check_format("The shift detector's state", found, FORMAT)
            self._state = msgspec.msgpack.decode(stored, type=_DetectorState, dec_hook=_unpack)
        self._changed: dict[int, Shift] = {}

    def stored(self) -> bytes:
        return msgspec.msgpack.encode(self._state, enc_hook=_pack)

    def observe(self, predictions: PredictionRecords) -> list[Shift]:
        """Returns the shifts that these raise or change, as they now stand."""
        state = self._state
        views, names = state.views.take(predictions)
        steps: tuple[Iterator[tuple[RecordBlock, Callable[[RecordBlock], None]]], ...] = (
            zip(views, repeat(partial(self._add_views, names))),
            zip(state.searches.take(predictions), repeat(self._add_searches)),
            zip(state.searches.take_windows(predictions), repeat(self._add_window)),
        )
        for block, add in merge(*steps, key=lambda step: step[0].end):
            add(block)
        changed, self._changed = self._changed, {}
        return [changed[number] for number in sorted(changed)]

    def _add_views(self, names: Mapping[int, str], block: RecordBlock) -> None:
        state = self._state
        state.views.add(block, names)
        if state.recovery:
            state.recovery.follow(state.views.history)
            if len(state.recovery.counts) % _REPORT_INTERVAL == 0:
                self._report_usefulness()
        self._detect("views", state.views)

    def _add_searches(self, block: RecordBlock) -> None:
        self._state.searches.add(block)
        self._detect("searches", self._state.searches)

    def _add_window(self, window: RecordBlock) -> None:
        self._state.searches.add_window(window)
        if recovery := self._state.acceptance:
            recovery.windows += 1
            self._report_acceptance()

    def _detect(self, source: _Source, monitor: ViewMonitor | SearchMonitor) -> None:
        alarm = self._state.alarms.get(source)
        if alarm and (age := monitor.blocks - alarm.detected) <= _GROUPING:
            if age % _REPORT_INTERVAL == 0:
                since = monitor.blocks - alarm.first
                self._describe(alarm, monitor.findings() + monitor.findings(since))
            if age == _GROUPING:  # what has come since the alarm is the new normal
                monitor.history.forget(but=_GROUPING)
        elif findings := monitor.findings():
            if alarm and age < _RAMP and self._continues(alarm, findings):
                alarm.detected = monitor.blocks
            else:
                alarm = self._raise(source, monitor, findings[0])
            alarm.first = monitor.blocks - sum(monitor.history.lengths[findings[0].point.cut :])
            self._describe(alarm, findings)

    def _continues(self, alarm: _LatestAlarm, findings: list[Finding]) -> bool:
        known, lead = self._state.changes[alarm.number], findings[0].change
        return all(it.change.kind == "theme" for it in findings) and any(map(lead.continues, known))

    def _raise(
        self, source: _Source, monitor: ViewMonitor | SearchMonitor, lead: Finding
    ) -> _LatestAlarm:
        """Or join the other monitor's alarm, if that is about the same moment."""
        state, now = self._state, monitor.history.now
        began = min(monitor.history.starts[lead.point.cut], now)
        fresh = Shift(max(state.shifts, default=0) + 1, now, began, "")
        alarm = _LatestAlarm(fresh.number, 0, monitor.blocks, began - (now - began), now)
        last = state.alarms.pop(source, None)
        if last:
            self._overtake(state.shifts[last.number], source)
        for other in state.alarms.values():
            if alarm.coincides(other) and (last is None or last.number < other.number):
                alarm.number = other.number
        state.alarms[source] = alarm
        numbers = [it.number for it in state.alarms.values()]
        state.shifts = {number: state.shifts.get(number, fresh) for number in numbers}
        state.changes = {number: state.changes.get(number, []) for number in numbers}
        if source == "views":
            state.recovery = UsefulnessRecovery.after(lead.point, monitor.history)
            self._report_usefulness()
        else:
            state.acceptance = AcceptanceRecovery.after(lead, began, state.searches)
            self._report_acceptance()
        return alarm

    def _overtake(self, shift: Shift, source: _Source) -> None:
        if source == "views" and shift.usefulness == "open":
            self._update(shift.number, usefulness="overtaken")
        if source == "searches" and shift.acceptance and shift.acceptance.outcome == "open":
            self._update(shift.number, acceptance=shift.acceptance._replace(outcome="overtaken"))

    def _describe(self, alarm: _LatestAlarm, findings: list[Finding]) -> None:
        changes = self._state.changes[alarm.number]
        update_changes(changes, (it.change for it in findings))
        self._update(alarm.number, description=describe(changes))

    def _report_usefulness(self) -> None:
        """A shift that has settled is still followed, quietly, since it may yet recover."""
        state = self._state
        if recovery := state.recovery:
            shift, report = state.shifts[state.alarms["views"].number], recovery.report()
            if recovery.is_over or not report.usefulness == shift.usefulness == "settled":
                self._update(shift.number, before=recovery.before, **report._asdict())
            if recovery.is_over or report.usefulness in ("recovered", "unharmed"):
                state.recovery = None

    def _report_acceptance(self) -> None:
        """Once it is not open, only a new outcome is reported."""
        state = self._state
        if recovery := state.acceptance:
            shift = state.shifts[state.alarms["searches"].number]
            report, last = recovery.report(state.searches), shift.acceptance
            if report.outcome == "open" or not last or report.outcome != last.outcome:
                self._update(shift.number, acceptance=report)
            if recovery.is_over or report.outcome == "recovered":
                state.acceptance = None

    def _update(self, number: int, /, **fields: Any) -> None:
        shift = replace(self._state.shifts[number], **fields)
        if shift != self._state.shifts[number]:
            self._state.shifts[number] = self._changed[number] = shift


def _pack(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack(_: type, packed: tuple[str, list[int], bytes]) -> Array:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
