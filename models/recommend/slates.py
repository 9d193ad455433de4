"""Decides on the slate for a visitor's current view, by the decomposition of SlateQ.

Q(s, a) = q(s, none) + Σ p(c|s) (q(s, c) − q(s, none)) over the items c of the slate a, so the best
slate holds the candidates with the largest terms (Ie et al. 2019).
"""

import numpy as np

from models.arrays import Record
from models.kernel import kernel
from models.recommend.candidates import gather
from models.recommend.choice import predict, reach
from models.recommend.mixing import mix
from models.recommend.signal import Signal
from models.recommend.signals import LEVEL, candidate_of, describe
from models.recommend.tables import Tables
from models.recommend.value import NONE, outcome_value, state_tiles, total
from models.recommend.visitor import CANDIDATES, SLATE_SIZE
from models.recommend.workspace import Workspace

EXPLORATION = 0.05


@kernel
def decide(tables: Tables, work: Workspace, visitor: Record, view: Record) -> float:
    """Note candidates, signals and slate in the visitor's record, and return Q(s, a).

    If the view was served a slate already, that one is noted as shown.
    """
    scratch, slate = work.scratch[0], visitor.slate
    gather(tables, work, visitor, view.served)
    describe(tables, work, visitor)
    if view.shown:
        _mark_shown(visitor, view)
    ignored = appraise(tables, work, visitor)
    value = total(tables.weights, state_tiles(visitor)) + ignored
    slate.explored, slate.probability = False, 1.0
    for slot in range(SLATE_SIZE):
        if view.shown:
            pick = candidate_of(visitor, view.served[slot])
        elif slot == SLATE_SIZE - 1 and scratch.chosen > SLATE_SIZE:
            pick = _best_or_explored(scratch, slate, view.id)
        else:
            pick = _best(scratch)
        slate.items[slot], slate.scores[slot] = 0, 0
        if pick != NONE and scratch.gain[pick] > -np.inf:
            slate.items[slot], slate.scores[slot] = visitor.candidates[pick], scratch.gain[pick]
            value += scratch.gain[pick]
            scratch.gain[pick] = -np.inf
    visitor.slate_id = view.id
    return value


@kernel
def appraise(tables: Tables, work: Workspace, visitor: Record) -> float:
    """Write each described candidate's term of Q to the workspace, and return `NONE`'s value."""
    scratch = work.scratch[0]
    predict(tables.weights, scratch, visitor)
    ignored = outcome_value(tables, visitor, NONE)
    reached = reach(tables.weights, visitor)
    scratch.gain[:] = -np.inf
    for candidate in range(scratch.chosen):
        advantage = outcome_value(tables, visitor, candidate) - ignored
        scratch.gain[candidate] = reached * scratch.chance[candidate] * advantage
    return ignored


@kernel
def _mark_shown(visitor: Record, view: Record) -> None:
    # A shown item is clicked because it is shown. This signal takes that credit, and it is 0
    # whenever candidates are ranked, so the service does not learn to repeat itself.
    for slot in range(SLATE_SIZE):
        candidate = candidate_of(visitor, view.served[slot])
        if candidate != NONE:
            visitor.signals[Signal.SLOT.value, candidate] = (SLATE_SIZE - slot + 3) * LEVEL


@kernel
def _best(scratch: Record) -> int:
    best = 0
    for candidate in range(CANDIDATES):
        if scratch.gain[candidate] > scratch.gain[best]:
            best = candidate
    return best


@kernel
def _best_or_explored(scratch: Record, slate: Record, seed: int) -> int:
    best, others = _best(scratch), scratch.chosen - SLATE_SIZE
    slate.explored = mix(seed, 0) < EXPLORATION * 2.0**63
    slate.probability = EXPLORATION / others if slate.explored else 1 - EXPLORATION
    if slate.explored:
        skip = mix(seed, 1) % others
        for candidate in range(scratch.chosen):
            if candidate != best and scratch.gain[candidate] > -np.inf:
                if skip == 0:
                    return candidate
                skip -= 1
    return best
