"""Names what the choice model knows about a candidate. `ranking/describe.py` computes it."""

from enum import IntEnum

import numpy as np

from trodden.models.kernel import kernel

LEVEL = 16  # a signal's steps per doubling, and the width of a CMAC tile
FLAG = 4 * LEVEL  # the byte for "yes"


@kernel
def log_steps(value: float) -> int:
    """About LEVEL log2(value), read off the float's exponent and leading bits."""
    return (int(np.float32(value).view(np.int32)) >> 19) - 127 * LEVEL


class Signal(IntEnum):
    """Each is one byte. Stored visitors hold them by number, so a new one goes at the end."""

    # What the neighbour lists say. Shares are of the list's total.
    NEXT_COUNT = 0
    NEXT_SHARE = 1
    NEXT_RECENT = 2
    PAIR_COUNT = 3
    PAIR_SHARE = 4
    LATER_SHARE = 5  # came a few views after the current item
    EARLIER_SHARE = 6  # came before the current item
    SESSION_NEXT = 7  # came directly after the visitor's earlier items
    SESSION_LATER = 8
    SESSION_EARLIER = 9
    NEAR_RECENT = 10
    # The catalogue.
    SIMILARITY = 11  # cosine of its terms and the current item's
    INTEREST = 12  # cosine of x(s) and u(c)
    AFFINITY = 13  # cosine of the current item's u and u(c)
    TREND = 14  # of its concepts
    # The candidate's traffic.
    VIEWS_BRIEF = 15
    VIEWS_MEDIUM = 16
    VIEWS_LONG = 17
    UNVIEWED_FOR = 18
    REVISIT_RATE = 19
    EVIDENCE = 20  # how often the current item has been followed since the candidate arrived
    NEWNESS = 21  # 0 unless it is a new item
    # The candidate in this visitor's history.
    POSITION = 22
    TIMES_SEEN = 23
    RELATION = 24
    # The same for every candidate.
    DEPTH = 25
    DWELL = 26
    RETREAT_RATE = 27
    RETURNED = 28  # how far back the visitor had seen the current item
    # Of the candidate again.
    AGE = 29  # since it was published; 0 if it has no date
    NEAR_COPY = 30  # 0 unless it is of the current item's family
    PASSED_OVER = 31  # how prominently this visitor has lately been shown it, without a click
    SECOND_SHARE = 32  # is a neighbour of the neighbours


SIGNALS = len(Signal)

# Those that the candidate sources measure as they go: counts, and then shares from 0 to 1.
COUNTS_FROM_SOURCES = (Signal.NEXT_COUNT, Signal.PAIR_COUNT)
FROM_SOURCES = (
    *COUNTS_FROM_SOURCES,
    *(Signal.NEXT_SHARE, Signal.NEXT_RECENT, Signal.PAIR_SHARE, Signal.LATER_SHARE),
    *(Signal.EARLIER_SHARE, Signal.SESSION_NEXT, Signal.SESSION_LATER, Signal.SESSION_EARLIER),
    *(Signal.NEAR_RECENT, Signal.SIMILARITY, Signal.SECOND_SHARE),
)

# Each tiling of the CMAC is a grid over two signals. One named twice gives tiles of half the width.
# A tiling's place decides how its grid is displaced, so a new one goes at the end.
TILED_PAIRS = (
    (Signal.NEXT_SHARE, Signal.NEXT_SHARE),
    (Signal.NEXT_SHARE, Signal.EVIDENCE),
    (Signal.NEXT_SHARE, Signal.NEXT_RECENT),
    (Signal.NEXT_SHARE, Signal.DEPTH),
    (Signal.NEXT_SHARE, Signal.SESSION_LATER),
    (Signal.NEXT_COUNT, Signal.EARLIER_SHARE),
    (Signal.NEXT_COUNT, Signal.NEWNESS),
    (Signal.NEXT_RECENT, Signal.UNVIEWED_FOR),
    (Signal.PAIR_COUNT, Signal.PAIR_SHARE),
    (Signal.LATER_SHARE, Signal.EVIDENCE),
    (Signal.EARLIER_SHARE, Signal.RELATION),
    (Signal.SESSION_NEXT, Signal.DWELL),
    (Signal.SESSION_LATER, Signal.VIEWS_LONG),
    (Signal.SIMILARITY, Signal.NEWNESS),
    (Signal.INTEREST, Signal.DEPTH),
    (Signal.TREND, Signal.AFFINITY),
    (Signal.VIEWS_BRIEF, Signal.VIEWS_MEDIUM),
    (Signal.VIEWS_LONG, Signal.DEPTH),
    (Signal.REVISIT_RATE, Signal.RELATION),
    (Signal.POSITION, Signal.DEPTH),
    (Signal.POSITION, Signal.RETURNED),
    (Signal.RELATION, Signal.RETREAT_RATE),
    (Signal.AGE, Signal.VIEWS_MEDIUM),
)
# The click model's tilings.
CLICK_PAIRS = (
    (Signal.RELATION, Signal.NEAR_COPY),
    (Signal.RELATION, Signal.POSITION),
    (Signal.PASSED_OVER, Signal.PASSED_OVER),
    (Signal.NEWNESS, Signal.SIMILARITY),
    (Signal.NEXT_SHARE, Signal.EVIDENCE),
    (Signal.LATER_SHARE, Signal.EVIDENCE),
    (Signal.SESSION_LATER, Signal.DEPTH),
    (Signal.VIEWS_LONG, Signal.VIEWS_MEDIUM),
    (Signal.INTEREST, Signal.AFFINITY),
)

# What a user is told of a candidate, and the least value of the signal that is worth the mention.
REASONS = {
    "viewed next after this item": (Signal.NEXT_COUNT, 1),
    "viewed next after the last two items": (Signal.PAIR_COUNT, 1),
    "viewed soon after this item": (Signal.LATER_SHARE, 64),
    "viewed soon after this visitor's earlier items": (Signal.SESSION_LATER, 64),
    "seen before by this visitor": (Signal.TIMES_SEEN, 1),
    "shares concepts with this item": (Signal.AFFINITY, 48),
    "fits this visitor's interests": (Signal.INTEREST, 80),
    "described in similar words": (Signal.SIMILARITY, 112),
    "new in the catalogue": (Signal.NEWNESS, 1),
    "popular lately": (Signal.VIEWS_MEDIUM, 112),
}
