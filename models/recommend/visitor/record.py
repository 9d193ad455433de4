"""What is known of one visitor, as the record that the kernels read and write."""

import numpy as np

from trodden.models.recommend.signals import SIGNALS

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
NONE = -1  # in place of a candidate

SLATE = np.dtype(
    [
        ("items", "<i8", SLATE_SIZE),  # keys; 0 where too few items are known
        ("scores", "<f4", SLATE_SIZE),
        ("probability", "<f4"),
        ("explored", "?"),
    ],
    align=True,
)


def visitor_type(signals: int) -> np.dtype[np.void]:
    """The fields are ordered so that what must be stored is always a prefix of the record."""
    lasting = [
        ("format", "u1"),
        ("active", "?"),  # there has been an event within the session timeout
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
    while_active = [
        ("ingestion_time", "<i8"),  # of the latest event
        ("session", "<i8"),
        ("viewed_at", "<i8", HISTORY),  # of the open session's part of the history
        ("dwell", "<i4"),  # milliseconds spent on the item before the current one
        ("depth", "<i4"),  # views in the open session; 0 if none is open
        ("earned", "<f4"),  # rewards since the pending slate
        ("evidence", "u1"),  # Signal.EVIDENCE, as it is for a candidate that has always been there
        ("earns", "?"),  # following the pending slate is rewarded
        ("teaches", "?"),  # the pending step is learned from
        ("signal_count", "u1"),  # of the release that stored it
        ("slate_id", "<i8"),
        ("seen_early", "<i8"),  # a slate whose impression has overtaken its view
        ("slate", SLATE),
        ("candidates", "<i8", CANDIDATES),  # keys, padded with 0
        ("signals", "u1", (signals, CANDIDATES)),
        ("slots", "u1", CANDIDATES),  # in which each candidate was shown, from 1, or else 0
        ("traces", "<i4", (TRACE_STEPS, VALUE_TILINGS)),
        ("steps", "u1", (2, STEP_BYTES)),  # see `sessions.is_new_step`
        ("search_bytes", "<i8"),  # an open search is stored after the record
        ("halfway_time", "<i8"),  # the time when half of `ids` had been filled
        ("ids", "<i8", EVENT_IDS),
    ]
    return np.dtype([*lasting, *while_active], align=True)


VISITOR = visitor_type(SIGNALS)
