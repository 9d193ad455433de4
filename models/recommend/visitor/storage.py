"""Turns visitors' records into the bytes that are stored, and back from any released format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.formats import check_format, copy_by_name
from trodden.models.recommend import format_1
from trodden.models.recommend.signals import SIGNALS
from trodden.models.recommend.visitor.record import EVENT_IDS, IDLE_HISTORY, VISITOR, visitor_type

FORMAT = 2

_OFFSETS = {name: field[1] for name, field in (VISITOR.fields or {}).items()}
_IDLE_BYTES = _OFFSETS["history"] + 8 * IDLE_HISTORY
_ACTIVE_BYTES = VISITOR.itemsize - 8 * EVENT_IDS
# These bytes say how a state is laid out: its format and, if it is active, its number of signals.
_LAYOUT = slice(0, _OFFSETS["signal_count"] + 1, _OFFSETS["signal_count"])
_OWN_LAYOUTS = {bytes([FORMAT]), bytes([FORMAT, SIGNALS])}
_BLANK = bytes([FORMAT])


class VisitorUpdate(NamedTuple):
    state: bytes  # empty if there is nothing to keep
    ingestion_time: int | None  # from which they time out; None once they have


class VisitorBatch:
    """The visitors of one batch, decoded. Each has a row of `records`."""

    def __init__(self, states: Mapping[str, bytes | None]) -> None:
        stored = list(states.values())
        self.rows = {visitor_id: row for row, visitor_id in enumerate(states)}
        self.records = unpack(stored)
        sizes = self.records["search_bytes"]
        # By row. An open search travels with its visitor, and is not the recommender's to read.
        self.searches = {
            at: (stored[at] or b"")[-sizes[at] :] for at in sizes.nonzero()[0].tolist()
        }

    def updates(self) -> dict[str, VisitorUpdate]:
        times = self.records[["active", "ingestion_time"]].tolist()
        updates = map(
            VisitorUpdate, self._packed(), [at if active else None for active, at in times]
        )
        return dict(zip(self.rows, updates, strict=True))

    def _packed(self) -> list[bytes]:
        records, active = self.records, self.records["active"]
        records["signal_count"], records["search_bytes"] = SIGNALS, 0
        records["search_bytes"][list(self.searches)] = list(map(len, self.searches.values()))
        starts = np.arange(len(records)) * VISITOR.itemsize
        sizes = np.where(active, _ACTIVE_BYTES + 8 * records["ids_held"], _IDLE_BYTES)
        sizes *= active | (records["time"] > 0)  # of an erased visitor, nothing is left
        memory = records.view(np.uint8).data
        spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        states = [memory[start:end].tobytes() for start, end in spans]
        for row, search in self.searches.items():
            states[row] += search
        return states


def unpack(states: Sequence[bytes | None]) -> Array:
    """Return a record for each stored state, and a blank one for each None."""
    visitors = _as_records(states, VISITOR)
    for layout in {state[_LAYOUT] for state in states if state} - _OWN_LAYOUTS:
        rows = [row for row, state in enumerate(states) if state and state[_LAYOUT] == layout]
        visitors[rows] = _migrated([states[row] for row in rows], *layout)
    return visitors


def _migrated(states: Sequence[bytes | None], stored_format: int, signals: int = 0) -> Array:
    check_format("A visitor", stored_format, FORMAT)
    visitors = np.zeros(len(states), VISITOR)
    if stored_format == 1:
        copy_by_name(visitors, _as_records(states, format_1.VISITOR))
        format_1.move_traces(visitors["traces"])
    else:
        copy_by_name(visitors, _as_records(states, visitor_type(signals)))
    visitors["format"] = FORMAT
    return visitors


def _as_records(states: Sequence[bytes | None], dtype: np.dtype[np.void]) -> Array:
    size = dtype.itemsize
    padded = bytearray().join([(state or _BLANK).ljust(size, b"\0")[:size] for state in states])
    return np.frombuffer(padded, dtype)
