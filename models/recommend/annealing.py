"""The paper's search for a slate: simulated annealing under its restriction 2, ε-greedy."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.mixing import mix, uniform
from trodden.models.recommend.paper import code_state, slate_value, trial_value
from trodden.models.recommend.rules import Policy
from trodden.models.recommend.standing import bars_in_force
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import EXPLORATION, SLATE_SIZE
from trodden.models.recommend.workspace import Workspace

_MOVES = 48
_MOST_DRAWS = 4 * _MOVES  # while the slate is not full
_FIRST_TEMPERATURE, _COOLING = 0.02, 0.88


@kernel
def search_slate(tables: Tables, work: Workspace, visitor: Record, view: Record) -> float:
    """Note the slate in the visitor's record, and return Q(s, a)."""
    scratch, slate = work.scratch[0], visitor.slate
    slate.probability = EXPLORATION if slate.explored else 1 - EXPLORATION
    if view.answered:
        for slot in range(SLATE_SIZE):
            slate.items[slot] = view.served[slot]
    else:
        code_state(scratch, visitor)
        _anneal(tables, work, visitor, view)
    value = slate_value(tables, scratch, visitor)
    slate.scores[:] = value
    return value


@kernel
def _anneal(tables: Tables, work: Workspace, visitor: Record, view: Record) -> None:
    """Fill the slate at random, then, unless it explores, swap items and keep the best seen."""
    slate, seed, bars = visitor.slate, view.id, bars_in_force(tables, view.live)
    current = slot_of(tables.item_index, visitor.history[0])
    scratch, spans = work.scratch[0], _admit(tables, work, current)
    scratch.trial[:], slate.items[:] = 0, 0
    filled, value, best, temperature = 0, -np.inf, -np.inf, _FIRST_TEMPERATURE
    for move in range(1, _MOST_DRAWS if spans else 0):
        if move >= _MOVES and filled == SLATE_SIZE:
            break
        span = scratch.spans[mix(seed, 4 * move) % spans]
        item = work.members[span[0] + mix(seed, 4 * move + 1) % (span[1] - span[0])]
        barred = tables.bars[item] & bars or tables.items[item].key in visitor.bought
        if barred or item == current or item in scratch.trial:
            continue
        grows = filled < SLATE_SIZE
        if slate.explored and not grows:
            break
        slot = filled if grows else mix(seed, 4 * move + 2) % SLATE_SIZE
        filled += grows
        replaced, scratch.trial[slot] = scratch.trial[slot], item
        tried = trial_value(tables, scratch)
        if grows or uniform(seed, 4 * move + 3) < np.exp((tried - value) / temperature):
            value = tried
        else:
            scratch.trial[slot] = replaced
        if grows or value > best:
            best = value
            for slot in range(SLATE_SIZE):
                slate.items[slot] = tables.items[scratch.trial[slot]].key
        temperature *= _COOLING


@kernel
def _admit(tables: Tables, work: Workspace, current: int) -> int:
    """List the spans of `work.members` that may be recommended, and return how many there are."""
    scratch, item, spans = work.scratch[0], tables.items[current], 0
    for concept in item.concepts:
        start, end = work.first_member[concept], work.first_member[concept + 1]
        if start == end:
            continue
        if tables.items[work.members[start]].page_of == concept:  # an ancestor's page
            scratch.spans[spans, 0], scratch.spans[spans, 1] = start, start + 1
            spans += 1
        if concept == item.page_of or scratch.rules.policy == Policy.PAPER_SHARED.value:
            scratch.spans[spans, 0], scratch.spans[spans, 1] = start, end
            spans += 1
    return spans
