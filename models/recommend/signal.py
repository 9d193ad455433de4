"""Names what the choice model knows about a candidate. Each signal is one byte."""

from enum import IntEnum

LEVEL = 16  # a signal's steps per doubling, and the width of a CMAC tile


class Signal(IntEnum):
    # What the rows say. Shares are of the row's total.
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
    LIKENESS = 11  # cosine of its terms and the current item's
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
    NEWNESS = 21  # 0 unless it is a newcomer
    # The candidate in this visitor's history.
    POSITION = 22
    TIMES_SEEN = 23
    RELATION = 24
    # The same for every candidate.
    DEPTH = 25
    DWELL = 26
    RETREAT_RATE = 27
    RETURNED = 28  # how far back the visitor had seen the current item
    # 0 unless it was shown. It has a term of its own, so that its effect can be taken out again.
    SLOT = 29


SIGNALS = len(Signal)
INPUTS = int(Signal.SLOT)  # those that the linear term, the CMAC and the network read
ROW_SIGNALS = Signal.LIKENESS + 1
