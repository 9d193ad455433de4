"""The paper's search for a slate: simulated annealing under its restriction 2, ε-greedy."""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.config import Policy
from trodden.models.recommend.hashing import mix, uniform
from trodden.models.recommend.retrieval.eligibility import is_eligible
from trodden.models.recommend.retrieval.sources import viewed_row
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.paper import code_state, slate_value, trial_value
from trodden.models.recommend.visitor.memory import times_bought
from trodden.models.recommend.visitor.record import SLATE_SIZE
from trodden.models.references import by_reference

EPSILON = 0.05  # the share of slates that are random

_MOVES = 48
_MOST_DRAWS = 4 * _MOVES  # while the slate is not full
_FIRST_TEMPERATURE, _COOLING = 0.02, 0.88


@by_reference
class Members(NamedTuple):
    """The items under each concept."""

    items: Array  # rows by concept, each concept's page first
    starts: Array  # concept row -> where its items start


def members_of(items: Array, concept_count: int) -> Members:
    rows, entries = np.nonzero(items["concepts"])
    concepts = items["concepts"][rows, entries]
    order = np.lexsort((items["page_of"][rows] != concepts, concepts))
    return Members(rows[order], np.searchsorted(concepts[order], np.arange(concept_count + 1)))


@kernel
def search_slate(
    tables: Tables,
    config: Record,
    members: Members,
    paper: Record,
    view: Record,
    served: Array,
    visitor: Record,
) -> float:
    """Note the slate in the visitor's record, and return Q(s, a)."""
    slate = visitor.slate
    slate.explored = view.explored if view.answered else uniform(view.id, 0) < EPSILON
    slate.probability = EPSILON if slate.explored else 1 - EPSILON
    if view.answered:
        for slot in range(SLATE_SIZE):
            slate.items[slot] = served[slot] if slot < len(served) else 0
    else:
        code_state(paper, visitor)
        _anneal(tables, config, members, paper, view, visitor)
    value = slate_value(tables, paper, visitor)
    for slot in range(SLATE_SIZE):
        slate.scores[slot], visitor.forecast[slot] = value, slate.items[slot]
    return value


@kernel
def _anneal(
    tables: Tables, config: Record, members: Members, paper: Record, view: Record, visitor: Record
) -> None:
    """Fill the slate at random, then, unless it explores, swap items and keep the best seen."""
    slate, seed = visitor.slate, view.id
    current = viewed_row(tables, visitor, 0)
    spans = _list_eligible(tables, config, members, current, paper)
    paper.trial[:], slate.items[:] = 0, 0
    filled, value, best, temperature = 0, -np.inf, -np.inf, _FIRST_TEMPERATURE
    for move in range(1, _MOST_DRAWS if spans else 0):
        if move >= _MOVES and filled == SLATE_SIZE:
            break
        span = paper.spans[mix(seed, 4 * move) % spans]
        item = members.items[span[0] + mix(seed, 4 * move + 1) % (span[1] - span[0])]
        excluded = not is_eligible(tables, item, view.live, view.time)
        is_bought = times_bought(visitor, tables.items[item].key)
        if excluded or is_bought or item == current or item in paper.trial:
            continue
        grows = filled < SLATE_SIZE
        if slate.explored and not grows:
            break
        slot = filled if grows else mix(seed, 4 * move + 2) % SLATE_SIZE
        filled += grows
        replaced, paper.trial[slot] = paper.trial[slot], item
        tried = trial_value(tables, paper)
        if grows or uniform(seed, 4 * move + 3) < np.exp((tried - value) / temperature):
            value = tried
        else:
            paper.trial[slot] = replaced
        if grows or value > best:
            best = value
            for slot in range(SLATE_SIZE):
                slate.items[slot] = tables.items[paper.trial[slot]].key
        temperature *= _COOLING


@kernel
def _list_eligible(
    tables: Tables, config: Record, members: Members, current: int, paper: Record
) -> int:
    """List the spans of `members.items` that may be recommended, and return how many there are."""
    item, spans = tables.items[current], 0
    for concept in item.concepts:
        start, end = members.starts[concept], members.starts[concept + 1]
        if start == end:
            continue
        if tables.items[members.items[start]].page_of == concept:  # an ancestor's page
            paper.spans[spans, 0], paper.spans[spans, 1] = start, start + 1
            spans += 1
        if concept == item.page_of or config.policy == Policy.PAPER_SHARED.value:
            paper.spans[spans, 0], paper.spans[spans, 1] = start, end
            spans += 1
    return spans
