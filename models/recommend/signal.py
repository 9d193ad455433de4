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
    ORDER = 15  # how far before or after the current item it is listed
    # The candidate's traffic.
    VIEWS_BRIEF = 16
    VIEWS_MEDIUM = 17
    VIEWS_LONG = 18
    UNVIEWED_FOR = 19
    REVISIT_RATE = 20
    EVIDENCE = 21  # how often the current item has been followed since the candidate arrived
    NEWNESS = 22  # 0 unless it is a newcomer
    # The candidate in this visitor's history.
    POSITION = 23
    TIMES_SEEN = 24
    RELATION = 25
    # The same for every candidate.
    DEPTH = 26
    DWELL = 27
    RETREAT_RATE = 28
    RETURNED = 29  # how far back the visitor had seen the current item
    HEADING = 30  # the ORDER of the visitor's last step
    # 0 unless it was shown. It has a term of its own, so that its effect can be taken out again.
    SLOT = 31


SIGNALS = len(Signal)
INPUTS = int(Signal.SLOT)  # those that the linear term, the CMAC and the network read
ROW_SIGNALS = Signal.LIKENESS + 1
