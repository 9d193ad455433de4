"""Tile coding of the signals: which cells of the choice model a candidate activates."""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import kernel
from trodden.models.recommend.signal import LEVEL, Signal

# Each tiling is a grid over two signals. One signal named twice gives tiles of half the width.
_PAIRS = [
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
    (Signal.LIKENESS, Signal.NEWNESS),
    (Signal.INTEREST, Signal.DEPTH),
    (Signal.TREND, Signal.AFFINITY),
    (Signal.VIEWS_BRIEF, Signal.VIEWS_MEDIUM),
    (Signal.VIEWS_LONG, Signal.DEPTH),
    (Signal.REVISIT_RATE, Signal.RELATION),
    (Signal.POSITION, Signal.DEPTH),
    (Signal.POSITION, Signal.RETURNED),
    (Signal.RELATION, Signal.RETREAT_RATE),
]
TILINGS = len(_PAIRS)
_SIDE = 256 // LEVEL + 1
CELLS = TILINGS * _SIDE * _SIDE

_SIGNALS = np.array(_PAIRS, np.uint8)
# Grids are displaced against each other, so that together they resolve less than one tile.
_SHIFTS = np.array(
    [(5 * n % LEVEL, (5 * n + LEVEL // 2) % LEVEL) for n in range(TILINGS)], np.uint8
)


@kernel
def cell(signals: Array, tiling: int, candidate: int) -> int:
    row = (signals[_SIGNALS[tiling, 0], candidate] + _SHIFTS[tiling, 0]) // np.uint64(LEVEL)
    column = (signals[_SIGNALS[tiling, 1], candidate] + _SHIFTS[tiling, 1]) // np.uint64(LEVEL)
    return int(np.int64((np.uint64(tiling * _SIDE) + row) * np.uint64(_SIDE) + column))
