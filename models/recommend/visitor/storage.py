"""Turns visitors' records into the bytes that are stored, and back from any released format.

A stored state is the record's sections end to end, each only as far as it is in use. The section
of an open session is half zeros, which are left out. The ledger of the visitor's orders and any
open search come last. Those travel with their visitor, and are not the recommender's to read.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.errors import FormatError
from trodden.models.formats import check_format, copy_by_name
from trodden.models.kernel import entry_kernel, kernel
from trodden.models.recommend import format_1
from trodden.models.recommend.signals import SIGNALS
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.feedback import import_history
from trodden.models.recommend.visitor.record import VISITOR, visitor_type

FORMAT = 2

_OWN_LAYOUT = bytes([FORMAT, SIGNALS])  # a state's first bytes
# Where a section starts in the record, the bytes of one entry, how many there can be, and where
# the record says how many there are. That is 0 for the first section, which is always there.
_SECTION = np.dtype(
    [("start", "i8"), ("size", "i8"), ("most", "i8"), ("count_at", "i8"), ("is_sparse", "i8")]
)
_WORD, _MASKED = 4, 32  # bytes of a sparse section's words, and how many words share a mask


class VisitorUpdate(NamedTuple):
    state: bytes  # empty if there is nothing to keep
    ingestion_time: int | None  # from which they time out; None once they have


class VisitorBatch:
    """The visitors of one batch, decoded. Each has a row of `records`."""

    def __init__(self, states: Mapping[str, bytes | None]) -> None:
        stored = list(states.values())
        self.rows = {visitor_id: row for row, visitor_id in enumerate(states)}
        self.records, sizes = _decoded(stored)
        self.ledgers, self.searches = dict[int, bytes](), dict[int, bytes]()  # by row
        rows = sizes.nonzero()[0]
        for row, size in zip(
            rows.tolist(), self.records["ledger_bytes"][rows].tolist(), strict=True
        ):
            rest = (stored[row] or b"")[-sizes[row] :]
            if size:
                self.ledgers[row] = rest[:size]
            if rest[size:]:
                self.searches[row] = rest[size:]

    def states(self) -> list[bytes]:
        self.records["ledger_bytes"] = 0
        self.records["ledger_bytes"][list(self.ledgers)] = list(map(len, self.ledgers.values()))
        states = pack(self.records)
        for row, appended in (*self.ledgers.items(), *self.searches.items()):
            if states[row]:
                states[row] += appended
        return states

    def updates(self) -> dict[str, VisitorUpdate]:
        times = self.records[["active", "ingestion_time"]].tolist()
        latest = [at if active else None for active, at in times]
        updates = map(VisitorUpdate, self.states(), latest)
        return dict(zip(self.rows, updates, strict=True))


def pack(visitors: Array) -> list[bytes]:
    """Of an erased visitor, nothing is left."""
    signals = visitors.dtype["signals"].shape[0]
    visitors["format"], visitors["signal_count"] = FORMAT, signals
    kept = (visitors["active"] > 0) | (visitors["time"] > 0)
    data, bounds = _pack(_as_bytes(visitors), kept, _sections(signals))
    return [data.data[start:end].tobytes() for start, end in pairwise(bounds.tolist())]


def unpack(states: Sequence[bytes | None]) -> Array:
    """Return a record for each stored state, and a blank one for each None."""
    return _decoded(states)[0]


def with_imported(
    tables: Tables, live: Sequence[bytes | None], replayed: Sequence[bytes | None]
) -> list[bytes | None]:
    """Each visitor's live state, with what it lacks of their replayed one."""
    states, rows = list(live), [row for row, state in enumerate(replayed) if state]
    if rows:
        batch = VisitorBatch({str(row): live[row] for row in rows})
        _import_all(tables, batch.records, unpack([replayed[row] for row in rows]))
        for row, state in zip(rows, batch.states(), strict=True):
            states[row] = state
    return states


def _decoded(states: Sequence[bytes | None]) -> tuple[Array, Array]:
    """The records, and how many bytes come after each."""
    layouts = {state[:2] for state in states if state} - {_OWN_LAYOUT}
    own = [it if it and it[:2] == _OWN_LAYOUT else None for it in states] if layouts else states
    visitors, search_bytes = _read(own, SIGNALS)
    for layout in layouts:
        check_format("A visitor", layout[0], FORMAT)
        rows = [row for row, state in enumerate(states) if state and state[:2] == layout]
        stored, migrated = [states[row] or b"" for row in rows], np.zeros(len(rows), VISITOR)
        if layout[0] == 1:
            search_bytes[rows] = format_1.read_visitors(stored, migrated)
        else:
            older, search_bytes[rows] = _read(stored, layout[1])
            copy_by_name(migrated, older)
        visitors[rows] = migrated
    return visitors, search_bytes


def _read(states: Sequence[bytes | None], signals: int) -> tuple[Array, Array]:
    present = [state or b"" for state in states]
    data, bounds = np.frombuffer(b"".join(present), np.uint8), [0, *accumulate(map(len, present))]
    visitors = np.zeros(len(states), VISITOR if signals == SIGNALS else visitor_type(signals))
    left_over = np.zeros(len(states), np.int64)
    if not _unpack(data, np.array(bounds), _sections(signals), _as_bytes(visitors), left_over):
        raise FormatError("A stored visitor does not have the size that it should.")
    return visitors, left_over


def _as_bytes(visitors: Array) -> Array:
    return visitors.view(np.uint8).reshape(len(visitors), visitors.itemsize)


@cache
def _sections(signals: int) -> Array:
    dtype = visitor_type(signals)
    at = {name: field[1] for name, field in (dtype.fields or {}).items()}
    fixed = [
        (0, at["history"], 1, 0, False),
        (at["history"], at["spans"] - at["history"], 1, at["active"], True),
    ]
    lists = [
        (at[name], dtype[name].base.itemsize, dtype[name].shape[0], at[f"{name}_held"], False)
        for name in ("spans", "memory", "basket", "guests", "ids", "impressions")
    ]
    return np.array(fixed + lists, _SECTION)


@kernel
def _entries(record: Array, count_at: int) -> int:
    return int(np.int64(record[count_at]) | np.int64(record[count_at + 1]) << 8) if count_at else 1


@kernel
def _store(section: Record, held: Array, data: Array) -> int:
    """Return how many bytes it takes. Each mask has a bit for each word that follows it."""
    if not section.is_sparse:
        for at in range(len(held)):
            data[at] = held[at]
        return len(held)
    words, stored, at = held.view(np.uint32), data[: len(data) & -_WORD].view(np.uint32), 0
    for first in range(0, len(words), _MASKED):
        mask, mask_at, at = 0, at, at + 1
        for bit, word in enumerate(words[first : first + _MASKED]):
            stored[np.uint64(at)] = word
            mask, at = mask | (word != 0) << bit, at + (word != 0)
        stored[mask_at] = mask
    return _WORD * at


@kernel
def _load(section: Record, held: Array, data: Array) -> int:
    """The inverse of `_store`. If the data is cut short, it returns more than there is."""
    if not section.is_sparse:
        for at in range(min(len(held), len(data))):
            held[at] = data[at]
        return len(held)
    words, stored, at = held.view(np.uint32), data[: len(data) & -_WORD].view(np.uint32), 0
    for first in range(0, len(words), _MASKED):
        if at >= len(stored):
            return len(data) + 1
        mask, at = int(np.int64(stored[at])), at + 1
        for bit in range(min(_MASKED, len(words) - first)):
            is_stored = mask >> bit & 1
            words[np.uint64(first + bit)] = stored[np.uint64(min(at, len(stored) - 1))] * is_stored
            at += is_stored
    return _WORD * at


@entry_kernel
def _pack(records: Array, kept: Array, sections: Array) -> tuple[Array, Array]:
    data = np.empty(records.size + records.size // _MASKED, np.uint8)  # most is never touched
    bounds, at = np.zeros(len(records) + 1, np.int64), 0
    for row in range(len(records)):
        record = records[row]  # unlike the row of a loop, it is known to be contiguous
        for section in sections:
            size = kept[row] * section.size * _entries(record, section.count_at)
            at += _store(section, record[section.start : section.start + size], data[at:])
        bounds[row + 1] = at
    return data, bounds


@entry_kernel
def _unpack(data: Array, bounds: Array, sections: Array, records: Array, left_over: Array) -> bool:
    """Return whether all states were whole."""
    for row in range(len(records)):
        record, at, end = records[row], bounds[row], bounds[row + 1]
        for section in sections[: len(sections) if at < end else 0]:
            entries = _entries(record, section.count_at)
            held = record[section.start :][: min(entries, section.most) * section.size]
            at += _load(section, held, data[at:end])
            if entries > section.most or at > end:
                return False
        left_over[row] = end - at
    return True


@entry_kernel
def _import_all(tables: Tables, live: Array, replayed: Array) -> None:
    for row in range(len(live)):
        import_history(tables, live[row], replayed[row])
