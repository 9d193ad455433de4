"""Runs the stages for one view, under the default policy or the paper's, and learns the outcome."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.config import Policy
from trodden.models.recommend.hashing import uniform
from trodden.models.recommend.ranking.choice import learn_choice
from trodden.models.recommend.ranking.describe import describe
from trodden.models.recommend.ranking.slates import adopt_served, compose_slate, score_candidates
from trodden.models.recommend.retrieval.sources import retrieve
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.annealing import search_slate
from trodden.models.recommend.value.paper import slate_value
from trodden.models.recommend.value.sarsa import outcome_tiles, state_tiles, total, trace
from trodden.models.recommend.visitor.history import advance, is_reload
from trodden.models.recommend.visitor.record import CANDIDATES, EXPLORATION, NONE
from trodden.models.recommend.workspace import Workspace

# The keys of a view's candidates, padded with 0, and their ranking scores.
RANKED = np.dtype([("candidates", "i8", CANDIDATES), ("scores", "f4", CANDIDATES)], align=True)


@kernel
def respond(
    tables: Tables, work: Workspace, view: Record, visitor: Record, ranked: Record
) -> float:
    """Move the visitor on to the view's item, note their new slate, and return Q(s, a).

    A view of no item is the home page. If a view has been served a slate already, that is noted.
    """
    buffers, slate = work.buffers[0], visitor.slate
    config, pool, ranking = buffers.config, buffers.pool, buffers.ranking
    if view.item != 0 and not is_reload(visitor, view.item):
        advance(tables, config, visitor, view.item, view.time)
    visitor.depth, visitor.views = max(visitor.depth, 1), max(visitor.views, 1)
    visitor.slate_id, visitor.earns = view.id, view.shown or config.shadow or not view.live
    slate.explored = view.explored if view.answered else uniform(view.id, 0) < EXPLORATION
    slate.probability = 1
    if config.policy != Policy.DEFAULT.value:
        visitor.candidates[:] = 0
        return search_slate(tables, config, work.members, buffers.paper, view, visitor)

    retrieve(tables, visitor, view.served, view.live, pool, work.places)
    describe(tables, config, pool, work.by_concept, visitor)
    if view.answered:
        adopt_served(visitor, view, ranking)
    mean_advantage = score_candidates(tables, config, pool, visitor, buffers.choice, ranking)
    value = compose_slate(tables, ranking, mean_advantage, view, visitor)
    for candidate in range(CANDIDATES):
        ranked.candidates[candidate] = visitor.candidates[candidate]
        ranked.scores[candidate] = ranking.scores[candidate]
    return value


@kernel
def learn_outcome(
    tables: Tables, work: Workspace, visitor: Record, chosen: int, rewarded: bool
) -> float:
    """Learn what came of the pending slate, trace it, and return its reward less its value."""
    buffers = work.buffers[0]
    follow = buffers.config.follow
    error = visitor.earned + rewarded * follow
    if buffers.config.policy == Policy.DEFAULT.value:
        learn_choice(tables.weights, visitor, chosen, buffers.choice)
        tiles = state_tiles(visitor) + outcome_tiles(tables, visitor, chosen)
        offered = (
            visitor.earns and chosen != NONE and visitor.candidates[chosen] in visitor.slate.items
        )
        error -= total(tables.weights, tiles) + offered * follow
        trace(tables.weights, visitor, tiles)
    else:
        error -= slate_value(tables, buffers.paper, visitor)
        trace(tables.weights, visitor, buffers.paper.tiles)
    visitor.earned = 0
    return float(error)
