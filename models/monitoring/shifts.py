"""Raises one alarm for each shift in what visitors do, and follows it to its end."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from models.formats import Versioned, check_format
from models.monitoring.shift_history import History
from models.monitoring.shift_recovery import Outcome, Recovery
from models.monitoring.shift_watches import Column, Finding, Move, SearchWatch, ViewWatch
from models.monitoring.sightings import Sightings

FORMAT = 1

# In blocks
_UNFOLDING = 16  # after an alarm, in which whatever else moves is part of the same shift
_RAMP = 80  # and in which a theme that moves on in the same direction is
_NEWS = 4  # between two reports on a shift
_LEAST_SLATES = 200  # of which usefulness is quoted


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
                return f"{fell}, and recovered within {self.views:,} views."
            case "settled":
                return f"{fell}, and settled at {self.level:.1%} after {self.views:,} views."
            case "unharmed":
                return f"Usefulness held: {self.before:.1%} before, and {self.level:.1%} after."
        course = f"Usefulness was {self.before:.1%} before and {self.lowest:.1%} at its lowest"
        if self.outcome == "overtaken":
            return f"{course}, and stood at {self.level:.1%} when the next shift came."
        return f"{course}. It is at {self.level:.1%}, and still being watched."


class _Alarm(msgspec.Struct):
    """The latest that a watch has raised or joined."""

    number: int
    block: int  # at which it did
    earliest: int  # the shift began between these times
    latest: int


class _State(msgspec.Struct):
    views: ViewWatch
    searches: SearchWatch
    alarms: dict[str, _Alarm] = {}  # by watch
    shifts: dict[int, Shift] = {}  # of those, by number
    moves: dict[int, list[Move]] = {}
    recovery: Recovery | None = None  # from the views' alarm
    format: int = 0


class ShiftDetector:
    """Goes on from what `stored` gave, or starts afresh."""

    def __init__(self, stored: bytes | None = None) -> None:
        if stored is None:
            self._state = _State(ViewWatch.new(), SearchWatch.new(), format=FORMAT)
        else:
            found = msgspec.msgpack.decode(stored, type=Versioned).format
            check_format("The shift detector's state", found, FORMAT)
            self._state = msgspec.msgpack.decode(stored, type=_State, dec_hook=_unpack)
        self._changed: dict[int, Shift] = {}

    def stored(self) -> bytes:
        return msgspec.msgpack.encode(self._state, enc_hook=_pack)

    def observe(self, sightings: Sightings) -> list[Shift]:
        """Returns the shifts that these raise or change, as they now stand."""
        state = self._state
        views, names = state.views.take(sightings)
        blocks = zip(views, repeat(True)), zip(state.searches.take(sightings), repeat(False))
        for block, of_views in merge(*blocks, key=lambda pair: pair[0].end):
            if of_views:
                finding = state.views.look(block, names)
                self._follow_recovery()
                self._hear("views", state.views, finding)
            else:
                self._hear("searches", state.searches, state.searches.look(block))
        changed, self._changed = self._changed, {}
        return [changed[number] for number in sorted(changed)]

    def _hear(self, name: str, watch: ViewWatch | SearchWatch, finding: Finding | None) -> None:
        state, alarm = self._state, self._state.alarms.get(name)
        age = watch.blocks - alarm.block if alarm else _RAMP
        if finding and alarm and age <= _UNFOLDING:
            if age % _NEWS == 0:
                self._describe(alarm.number, finding.moves)
        elif finding and alarm and age < _RAMP and _goes_on(state.moves[alarm.number], finding):
            alarm.block = watch.blocks
            self._describe(alarm.number, finding.moves)
        elif finding:
            self._raise(name, watch, finding)
        if age == _UNFOLDING:  # what has come since the alarm is the new normal
            watch.history.forget(but=_UNFOLDING)

    def _raise(self, name: str, watch: ViewWatch | SearchWatch, finding: Finding) -> None:
        state, now = self._state, watch.history.now
        if watch is state.views and state.recovery:
            self._overtake(state.shifts[state.alarms[name].number])
        own = state.alarms.pop(name, None)
        number = max(state.shifts, default=0) + 1
        alarm = _Alarm(number, watch.blocks, 2 * finding.began - now, now)
        for other in state.alarms.values():
            together = other.earliest <= alarm.latest and alarm.earliest <= other.latest
            if together and not (own and own.number == other.number):
                alarm.number = other.number
        state.alarms[name] = alarm
        fresh = Shift(number, now, finding.began, "", outcome="unharmed")
        current = [it.number for it in state.alarms.values()]
        state.shifts = {it: state.shifts.get(it, fresh) for it in current}
        state.moves = {it: state.moves.get(it, []) for it in current}
        self._describe(alarm.number, finding.moves)
        if watch is state.views:
            state.recovery = _recovery_from(finding, watch.history)
            self._judge()

    def _overtake(self, shift: Shift) -> None:
        if shift.outcome == "open":
            self._update(shift.number, outcome="overtaken")

    def _describe(self, number: int, found: Iterable[Move]) -> None:
        moves = self._state.moves[number]
        for move in found:
            known = next(
                (it for it in moves if (it.kind, it.theme) == (move.kind, move.theme)), None
            )
            if known is None:
                moves.append(move)
            elif _is_same_way(known, move):
                known.after = move.after
        self._update(number, description="; ".join(_sentences(moves)))

    def _follow_recovery(self) -> None:
        if recovery := self._state.recovery:
            slates, followed = self._state.views.history.totals[-1, [Column.ASKED, Column.FOLLOWED]]
            recovery.counts.append((float(slates), float(followed)))
            if len(recovery.counts) % _NEWS == 0:
                self._judge()

    def _judge(self) -> None:
        state = self._state
        if recovery := state.recovery:
            shift, verdict = state.shifts[state.alarms["views"].number], recovery.judge()
            if verdict.outcome != "settled" or shift.outcome != "settled" or recovery.is_over:
                self._update(shift.number, before=recovery.before, **verdict._asdict())
            if recovery.is_over or verdict.outcome in ("recovered", "unharmed"):
                state.recovery = None

    def _update(self, number: int, /, **fields: Any) -> None:
        shift = replace(self._state.shifts[number], **fields)
        if shift != self._state.shifts[number]:
            self._state.shifts[number] = self._changed[number] = shift


def _recovery_from(finding: Finding, history: History) -> Recovery | None:
    counts, cut = history.totals[:, [Column.ASKED, Column.FOLLOWED]], finding.change.cut
    slates, followed = counts[finding.change.start : cut].sum(axis=0).tolist()
    if slates < _LEAST_SLATES:
        return None
    lengths = np.array(history.lengths[cut:])
    since = (counts[cut:] / lengths[:, None]).repeat(lengths, axis=0)
    return Recovery(followed / slates, slates, list(map(tuple, since.tolist())))


def _is_same_way(one: Move, other: Move) -> bool:
    return (one.after > one.before) == (other.after > other.before)


def _goes_on(moves: Iterable[Move], finding: Finding) -> bool:
    lead = finding.moves[0]
    return lead.kind == "theme" and any(
        it.theme == lead.theme and _is_same_way(it, lead) for it in moves
    )


def _sentences(moves: list[Move]) -> Iterator[str]:
    themes = sorted((it for it in moves if it.kind == "theme"), key=lambda it: it.before - it.after)
    rose = [it for it in themes if it.after > it.before][:1]
    fell = [it for it in themes if it.after < it.before][-1:]
    others = [it for it in moves if it.kind != "theme" and not (rose and it.kind == "rarity")]
    for place, move in enumerate(rose + fell + others):
        course = f"from {move.before:.0%} to {move.after:.0%}"
        sentence = {
            "theme": f"{move.theme} {'rose' if move in rose else 'fell'} {course} of views",
            "rarity": "views moved to what was seldom viewed before",
            "usefulness": f"usefulness fell {course}",
            "surprise": f"surprise rose from {move.before:.1f} to {move.after:.1f} bits a view",
            "acceptance": f"acceptance of tightening suggestions fell {course}",
        }[move.kind]
        yield sentence if place else sentence[0].upper() + sentence[1:]


def _pack(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack(_: type, packed: tuple[str, list[int], bytes]) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
