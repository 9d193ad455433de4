"""What is known of one visitor, as a record and as the bytes that are stored."""

from collections.abc import Mapping, Sequence

import numpy as np

from trodden.models.arrays import Array
from trodden.models.formats import check_format
from trodden.models.recommend.signal import SIGNALS

FORMAT = 1

HISTORY = 20
IDLE_HISTORY = 8  # Redis allocates in steps, and a ninth item would take an idle visitor up one
INTERESTS = 12  # entries kept of x(s)
CANDIDATES = 24
SLATE_SIZE = 3
EXPLORATION = 0.05  # the share of slates that explore
TRACE_STEPS, VALUE_TILINGS = 5, 8
EVENT_IDS = 256
BOUGHT = 3
STEP_BYTES = 128

SLATE = np.dtype(
    [
        ("items", "<i8", SLATE_SIZE),  # keys; 0 where too few items are known
        ("scores", "<f4", SLATE_SIZE),
        ("probability", "<f4"),
        ("explored", "?"),
    ],
    align=True,
)

_LASTING = [
    ("format", "u1"),
    ("active", "?"),  # heard from within the session timeout
    ("ids_held", "<u2"),
    ("views", "<u4"),  # n of equation 5
    ("time", "<i8"),  # of the latest event
    ("late_until", "<i8"),  # events up to this time can no longer be told from repeats
    ("concepts", "<i4", INTERESTS),
    ("interest", "<f4", INTERESTS),  # the sum of equation 5
    ("bought", "<i8", BOUGHT),  # item keys, the latest first
    ("merged", "<i4"),  # a stamp of the anonymous history that was merged last
    ("history", "<i8", HISTORY),  # item keys, the latest first; 0 beyond those remembered
]
_WHILE_ACTIVE = [
    ("clock", "<i8"),  # when the latest event was heard
    ("session", "<i8"),
    ("viewed_at", "<i8", HISTORY),  # of the open session's part of the history
    ("dwell", "<i4"),  # milliseconds spent on the item before the current one
    ("depth", "<i4"),  # views in the open session; 0 if none is open
    ("earned", "<f4"),  # rewards since the pending slate
    ("evidence", "u1"),  # Signal.EVIDENCE, as it is for a candidate that has always been there
    ("earns", "?"),  # following the pending slate is rewarded
    ("teaches", "?"),  # the pending step is no repeat
    ("slate_id", "<i8"),
    ("seen_early", "<i8"),  # a slate whose impression has overtaken its view
    ("slate", SLATE),
    ("candidates", "<i8", CANDIDATES),  # keys, padded with 0
    ("signals", "u1", (SIGNALS, CANDIDATES)),
    ("traces", "<i4", (TRACE_STEPS, VALUE_TILINGS)),
    ("steps", "u1", (2, STEP_BYTES)),  # see `repeats`
    ("search_bytes", "<i8"),  # an open search is stored after the record
    ("halfway_time", "<i8"),  # the time when half of `ids` had been filled
    ("ids", "<i8", EVENT_IDS),
]
VISITOR = np.dtype([*_LASTING, *_WHILE_ACTIVE], align=True)

# The fields are ordered so that what must be stored is always a prefix of the record.
_IDLE_BYTES = np.dtype(_LASTING, align=True).itemsize - 8 * (HISTORY - IDLE_HISTORY)
_ACTIVE_BYTES = VISITOR.itemsize - 8 * EVENT_IDS
_BLANK = bytes([FORMAT])


def unpack(states: Sequence[bytes | None]) -> Array:
    """Return a record for each stored state, and a blank one for each None."""
    size = VISITOR.itemsize
    padded = bytearray().join([(state or _BLANK).ljust(size, b"\0")[:size] for state in states])
    check_format("A visitor", max(padded[::size], default=0), FORMAT)
    return np.frombuffer(padded, VISITOR)


def searches_in(visitors: Array, states: Sequence[bytes | None]) -> dict[int, bytes]:
    """The stored search of each row that has one open."""
    sizes = visitors["search_bytes"]
    return {row: (states[row] or b"")[-sizes[row] :] for row in np.flatnonzero(sizes).tolist()}


def pack(visitors: Array, searches: Mapping[int, bytes]) -> list[bytes]:
    visitors["search_bytes"] = 0
    visitors["search_bytes"][list(searches)] = list(map(len, searches.values()))
    starts = np.arange(len(visitors)) * VISITOR.itemsize
    sizes = np.where(visitors["active"], _ACTIVE_BYTES + 8 * visitors["ids_held"], _IDLE_BYTES)
    sizes *= visitors["active"] | (visitors["time"] > 0)  # of an erased visitor, nothing is left
    memory = visitors.view(np.uint8).data
    spans = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
    states = [memory[start:end].tobytes() for start, end in spans]
    for row, search in searches.items():
        states[row] += search
    return states
