"""Where the default policy and the paper's differ: in deciding, and in what is credited."""

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.annealing import search_slate
from trodden.models.recommend.choice import learn_choice
from trodden.models.recommend.mixing import uniform
from trodden.models.recommend.paper import slate_value
from trodden.models.recommend.rules import Policy
from trodden.models.recommend.slates import compose_slate
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value import NONE, outcome_tiles, state_tiles, total, trace
from trodden.models.recommend.visitor import EXPLORATION
from trodden.models.recommend.workspace import Workspace


@kernel
def decide(tables: Tables, work: Workspace, visitor: Record, view: Record) -> float:
    """Note the slate for the view in the visitor's record, and return Q(s, a)."""
    rules, slate = work.scratch[0].rules, visitor.slate
    visitor.slate_id, visitor.earns = view.id, view.shown or rules.shadow or not view.live
    slate.explored = view.explored if view.answered else uniform(view.id, 0) < EXPLORATION
    slate.probability = 1
    if rules.policy == Policy.DEFAULT.value:
        return compose_slate(tables, work, visitor, view)
    visitor.candidates[:] = 0
    return search_slate(tables, work, visitor, view)


@kernel
def settle(tables: Tables, work: Workspace, visitor: Record, chosen: int, rewarded: bool) -> float:
    """Learn the outcome of the pending slate, trace it, and return its reward less its value."""
    scratch = work.scratch[0]
    error = visitor.earned + rewarded * scratch.rules.follow
    if scratch.rules.policy == Policy.DEFAULT.value:
        learn_choice(tables.weights, scratch, visitor, chosen)
        tiles = state_tiles(visitor) + outcome_tiles(tables, visitor, chosen)
        for tiling, tile in enumerate(tiles):
            scratch.tiles[tiling] = tile
        offered = (
            visitor.earns and chosen != NONE and visitor.candidates[chosen] in visitor.slate.items
        )
        error -= total(tables.weights, tiles) + offered * scratch.rules.follow
    else:
        error -= slate_value(tables, scratch, visitor)
    trace(tables.weights, visitor, scratch.tiles)
    visitor.earned = 0
    return float(error)
