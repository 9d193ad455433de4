"""Decides on the slate for a visitor's current view, by the decomposition of SlateQ.

Q(s, a) sums p(c|s, a) q(s, c) over all that the visitor may do next (Ie et al. 2019). q(s, c) is
w(s, c) plus, if c is in the slate, the reward for following it. A slot multiplies its item's odds
by the slot's lift L and the item's pull, at the expense of all else. So the best has the largest

    p(c|s) (pull × reward + (pull − 1/L) (w(s, c) − Q(s, a))),

where Q(s, a) is that of the slate found in the round before.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.prefetch import prefetch
from trodden.models.recommend.candidates import gather
from trodden.models.recommend.choice import lift, predict, pull, reach
from trodden.models.recommend.mixing import uniform
from trodden.models.recommend.signal import Signal
from trodden.models.recommend.signals import candidate_of, describe
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value import NONE, item_tiles, outcome_tiles, state_tiles, total
from trodden.models.recommend.visitor import CANDIDATES, EXPLORATION, SLATE_SIZE
from trodden.models.recommend.workspace import Workspace

_ROUNDS = 2
_OPTIMISM = 3.0  # a newcomer ranks as if it were this much likelier, until it has had its views
_CURIOSITY = 60.0  # and is this much likelier to be explored
_DEMOTION = 1 / 3  # the share of exploring slates whose last item is their best


@kernel
def compose_slate(tables: Tables, work: Workspace, visitor: Record, view: Record) -> float:
    """Note candidates, signals and slate in the visitor's record, and return Q(s, a).

    If the view was served a slate already, that one is noted. Only a shown slate moves anyone.
    """
    scratch, slate = work.scratch[0], visitor.slate
    gather(tables, work, visitor, view.served, view.live)
    describe(tables, work, visitor)
    if view.answered:
        for slot in range(SLATE_SIZE):
            scratch.picks[slot] = candidate_of(visitor, view.served[slot])
            slate.items[slot] = view.served[slot]
        if view.shown:
            mark_shown(visitor)
    gain, reached = appraise(tables, work, visitor), reach(tables.weights, visitor)
    if not view.answered:
        shown_gain = gain
        for _ in range(_ROUNDS):
            shown_gain = _pick(tables.weights, scratch, visitor, gain, reached * shown_gain)
        _explore(scratch, visitor, view.id)

    ceiling = np.inf
    for slot, pick in enumerate(scratch.picks):
        slate.items[slot], slate.scores[slot] = 0, 0
        if pick != NONE:
            ceiling = min(ceiling, reached * scratch.merit[pick])
            slate.items[slot], slate.scores[slot] = visitor.candidates[pick], ceiling
            gain += scratch.chance[pick] * scratch.rules.follow * (visitor.earns or view.answered)
    tiles = state_tiles(visitor) + outcome_tiles(tables, visitor, NONE)
    return total(tables.weights, tiles) + reached * gain


@kernel
def appraise(tables: Tables, work: Workspace, visitor: Record) -> float:
    """Write each candidate's chance, advantage and merit, and return the mean advantage."""
    scratch, mean = work.scratch[0], 0.0
    for candidate in range(scratch.chosen):
        slot = scratch.pool[scratch.shortlist[candidate]]
        for tiling, tile in enumerate(item_tiles(tables, visitor, candidate, slot)):
            scratch.outcomes[candidate, tiling] = tile
            prefetch(tables.weights, tile)
    predict(tables.weights, scratch, visitor)
    ignored = total(tables.weights, outcome_tiles(tables, visitor, NONE))
    for candidate in range(scratch.chosen):
        value = total(tables.weights, scratch.outcomes[candidate])
        scratch.advantage[candidate] = value - ignored
        scratch.pull[candidate] = pull(tables.weights, visitor, candidate)
        mean += scratch.chance[candidate] * scratch.advantage[candidate]
    _weigh(scratch, visitor, lift(tables.weights, 1), mean)
    return mean


@kernel
def _weigh(scratch: Record, visitor: Record, lifted: float, forgone: float) -> None:
    for candidate in range(CANDIDATES):
        chance = scratch.chance[candidate] * (_OPTIMISM if _is_new(visitor, candidate) else 1)
        later = scratch.advantage[candidate] - forgone
        worth = scratch.pull[candidate] * (scratch.rules.follow + later) - later / lifted
        scratch.merit[candidate] = chance * worth if candidate < scratch.chosen else -np.inf


@kernel
def _pick(weights: Array, scratch: Record, visitor: Record, gain: float, forgone: float) -> float:
    """Fill the slots from the top, and return what the mean advantage is if they are shown."""
    odds = 1.0
    scratch.picks[:] = NONE
    for slot in range(min(SLATE_SIZE, scratch.chosen)):
        lifted, best = lift(weights, 1 + slot), NONE
        _weigh(scratch, visitor, lifted, forgone)
        for candidate in range(scratch.chosen):
            better = best == NONE or scratch.merit[candidate] > scratch.merit[best]
            if better and candidate not in scratch.picks:
                best = candidate
        scratch.picks[slot] = best
        lifted *= scratch.pull[best]
        odds += scratch.chance[best] * (lifted - 1)
        worth = lifted * scratch.rules.follow + (lifted - 1) * scratch.advantage[best]
        gain += scratch.chance[best] * worth
    return gain / odds


@kernel
def _is_new(visitor: Record, candidate: int) -> bool:
    return bool(visitor.signals[Signal.NEWNESS.value, candidate] > 0)


@kernel
def mark_shown(visitor: Record) -> None:
    # A shown item is clicked because it is shown. This signal takes that credit, and it is 0
    # whenever candidates are ranked, so the service does not learn to repeat itself.
    visitor.earns = True
    for slot in range(SLATE_SIZE):
        candidate = candidate_of(visitor, visitor.slate.items[slot])
        if candidate != NONE:
            visitor.signals[Signal.SLOT.value, candidate] = 1 + slot


@kernel
def _explore(scratch: Record, visitor: Record, seed: int) -> None:
    """Draw the last item. Only by moving the best one there can a slot's lift be measured."""
    slate, picks = visitor.slate, scratch.picks
    if scratch.chosen <= SLATE_SIZE:
        slate.explored = False
    elif not slate.explored:
        slate.probability = 1 - EXPLORATION
    elif uniform(seed, 1) < _DEMOTION:
        for slot in range(1, SLATE_SIZE):
            picks[slot - 1], picks[slot] = picks[slot], picks[slot - 1]
        slate.probability = EXPLORATION * _DEMOTION
    else:
        drawn, seen, odds = NONE, 0.0, 0.0
        for candidate in range(scratch.chosen):
            if candidate not in picks:
                # An item that has done better than expected when shown deserves another look.
                own = min(max(scratch.pull[candidate] ** 2, 1), _CURIOSITY)
                own = _CURIOSITY if _is_new(visitor, candidate) else own
                seen += own
                if uniform(seed, 2 + candidate) * seen < own:
                    drawn, odds = candidate, own
        picks[SLATE_SIZE - 1] = drawn
        slate.probability = EXPLORATION * (1 - _DEMOTION) * odds / seen
