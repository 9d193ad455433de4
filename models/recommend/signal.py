"""Names what the choice model knows about a candidate. Each signal is one byte."""

from enum import IntEnum


class Signal(IntEnum):
    # What the rows say. Shares are of the row's total.
    NEXT_COUNT = 0
    NEXT_SHARE = 1
    NEXT_RECENT = 2
    PAIR_COUNT = 3
    PAIR_SHARE = 4
    LATER_SHARE = 5  # came a few views after the current item
    EARLIER_SHARE = 6  # came before the current item
    SESSION_NEXT = 7  # came directly after the session's earlier items
    SESSION_LATER = 8
    SESSION_EARLIER = 9
    NEAR_RECENT = 10
    # The ontology.
    INTEREST = 11  # cosine of x(s) and u(c)
    AFFINITY = 12  # cosine of the current item's u and u(c)
    # The candidate's traffic.
    VIEWS_BRIEF = 13
    VIEWS_MEDIUM = 14
    VIEWS_LONG = 15
    UNVIEWED_FOR = 16
    REVISIT_RATE = 17
    # The candidate in this visitor's history.
    POSITION = 18
    TIMES_SEEN = 19
    RELATION = 20
    SLOT = 21  # 0 unless it was shown
    # The same for every candidate.
    DEPTH = 22
    DWELL = 23
    EVIDENCE = 24  # how often the current item has been followed by anything
    RETREAT_RATE = 25
    RETURNED = 26  # how far back the visitor had seen the current item


SIGNALS = len(Signal)
ROW_SIGNALS = Signal.NEAR_RECENT + 1
