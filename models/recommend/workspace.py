"""Scratch arrays for deciding on one slate, allocated once."""

from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.recommend.signal import ROW_SIGNALS
from models.recommend.visitor import CANDIDATES, HISTORY

POOL = 1024  # more than all the sources of candidates can offer together

_SCRATCH = np.dtype(
    [
        ("pooled", "i8"),  # the last place in use; place 0 soaks up the empty entries of rows
        ("pool", "i4", POOL),  # item slots
        ("promise", "f4", POOL),
        ("evidence", "f4", (POOL, ROW_SIGNALS)),
        ("chosen", "i8"),
        ("shortlist", "i4", CANDIDATES + 1),  # places in the pool
        ("history", "i4", HISTORY),  # the visitor's history as item slots
        ("logits", "i4", CANDIDATES),
        ("chance", "f4", CANDIDATES),  # p(c|s)
        ("gain", "f4", CANDIDATES),
    ],
    align=True,
)


class Workspace(NamedTuple):
    scratch: Array  # one record
    places: Array  # item slot -> its place in the pool, or 0
    by_concept: Array  # concept slot -> its weight in x(s) and in the current item's u


def new_workspace(items: int, concepts: int) -> Workspace:
    return Workspace(
        np.zeros(1, _SCRATCH), np.zeros(items, np.uint16), np.zeros((concepts, 2), np.float32)
    )
