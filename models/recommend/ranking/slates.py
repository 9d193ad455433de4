"""Decides on the slate among a visitor's candidates, by the decomposition of SlateQ.

Q(s, a) sums p(c|s, a) q(s, c) over all that the visitor may do next (Ie et al. 2019). q(s, c) is
w(s, c) plus, if c is in the slate, the reward for following it. A slot multiplies its item's odds
by the position bias L and the item bias B, at the expense of all else. So the best candidate for
it has the largest *ranking score*

    p(c|s) (B × reward + (B − 1/L) (w(s, c) − Q(s, a))),

where Q(s, a) is that of the slate found in the round before.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.recommend.hashing import uniform
from trodden.models.recommend.ranking.choice import (
    hit_rate,
    is_new,
    item_bias,
    position_bias,
    predict,
)
from trodden.models.recommend.retrieval.pool import candidate_row
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.sarsa import item_tiles, outcome_tiles, state_tiles, total
from trodden.models.recommend.visitor.feedback import candidate_of, mark_shown
from trodden.models.recommend.visitor.record import (
    CANDIDATES,
    EXPLORATION,
    NONE,
    SLATE_SIZE,
    VALUE_TILINGS,
)

_ROUNDS = 2
_OPTIMISM = 3.0  # a new item ranks as if it were this much likelier, until it has had its views
_CURIOSITY = 60.0  # and is this much likelier to be explored
_DEMOTION = 1 / 3  # the share of exploring slates whose last item is their best

RANKING = np.dtype(
    [
        ("count", "i8"),  # of the candidates
        ("reward", "f8"),  # for following the slate
        ("tiles", "u4", (CANDIDATES, VALUE_TILINGS // 2)),  # of each one's value
        ("chance", "f4", CANDIDATES),  # p(c|s)
        ("advantage", "f4", CANDIDATES),  # w(s, c) − w(s, none)
        ("item_bias", "f4", CANDIDATES),
        ("scores", "f4", CANDIDATES),
        ("picks", "i8", SLATE_SIZE),  # the candidate in each slot
    ],
    align=True,
)


@kernel
def adopt_served(visitor: Record, view: Record, ranking: Record) -> None:
    """Take the slate that the view has been served already. Only a shown slate moves anyone."""
    for slot in range(SLATE_SIZE):
        ranking.picks[slot] = candidate_of(visitor, view.served[slot])
        visitor.slate.items[slot] = view.served[slot]
    if view.shown:
        mark_shown(visitor)


@kernel
def score_candidates(
    tables: Tables, config: Record, pool: Record, visitor: Record, choice: Record, ranking: Record
) -> float:
    """Write the described candidates' scores for the top slot, and return their mean advantage."""
    ranking.count, ranking.reward, mean = pool.count, config.follow, 0.0
    for candidate in range(ranking.count):
        row = candidate_row(pool, candidate)
        for tiling, tile in enumerate(item_tiles(tables, visitor, candidate, row)):
            ranking.tiles[candidate, tiling] = tile
            prefetch(tables.weights, tile)
    predict(tables.weights, visitor, choice)
    ignored = total(tables.weights, outcome_tiles(tables, visitor, NONE))
    for candidate in range(ranking.count):
        ranking.chance[candidate] = choice.chance[candidate]
        ranking.advantage[candidate] = total(tables.weights, ranking.tiles[candidate]) - ignored
        ranking.item_bias[candidate] = item_bias(tables.weights, visitor, candidate)
        mean += ranking.chance[candidate] * ranking.advantage[candidate]
    _score_for_slot(visitor, position_bias(tables.weights, 1), mean, ranking)
    return mean


@kernel
def compose_slate(
    tables: Tables, ranking: Record, mean_advantage: float, view: Record, visitor: Record
) -> float:
    """Note the slate of the scored candidates in the visitor's record, and return Q(s, a)."""
    slate, gain, hits = visitor.slate, mean_advantage, hit_rate(tables.weights, visitor)
    if not view.answered:
        shown_gain = gain
        for _ in range(_ROUNDS):
            shown_gain = _pick(tables.weights, visitor, gain, hits * shown_gain, ranking)
        _explore(visitor, view.id, ranking)

    ceiling = np.inf
    for slot, pick in enumerate(ranking.picks):
        slate.items[slot], slate.scores[slot] = 0, 0
        if pick != NONE:
            ceiling = min(ceiling, hits * ranking.scores[pick])
            slate.items[slot], slate.scores[slot] = visitor.candidates[pick], ceiling
            gain += ranking.chance[pick] * ranking.reward * (visitor.earns or view.answered)
    tiles = state_tiles(visitor) + outcome_tiles(tables, visitor, NONE)
    return total(tables.weights, tiles) + hits * gain


@kernel
def _score_for_slot(visitor: Record, bias: float, forgone: float, ranking: Record) -> None:
    for candidate in range(CANDIDATES):
        chance = ranking.chance[candidate] * (_OPTIMISM if is_new(visitor, candidate) else 1)
        later = ranking.advantage[candidate] - forgone
        worth = ranking.item_bias[candidate] * (ranking.reward + later) - later / bias
        ranking.scores[candidate] = chance * worth if candidate < ranking.count else -np.inf


@kernel
def _pick(weights: Array, visitor: Record, gain: float, forgone: float, ranking: Record) -> float:
    """Fill the slots from the top, and return what the mean advantage is if they are shown."""
    odds = 1.0
    ranking.picks[:] = NONE
    for slot in range(min(SLATE_SIZE, ranking.count)):
        bias, best = position_bias(weights, 1 + slot), NONE
        _score_for_slot(visitor, bias, forgone, ranking)
        for candidate in range(ranking.count):
            better = best == NONE or ranking.scores[candidate] > ranking.scores[best]
            if better and candidate not in ranking.picks:
                best = candidate
        ranking.picks[slot] = best
        bias *= ranking.item_bias[best]
        odds += ranking.chance[best] * (bias - 1)
        worth = bias * ranking.reward + (bias - 1) * ranking.advantage[best]
        gain += ranking.chance[best] * worth
    return gain / odds


@kernel
def demotes(seed: int) -> bool:
    """Whether the slate of this id, if it explores, does so by moving its best item last."""
    return uniform(seed, 1) < _DEMOTION


@kernel
def _explore(visitor: Record, seed: int, ranking: Record) -> None:
    """Draw the last item. Only by moving the best one there can position bias be measured."""
    slate, picks = visitor.slate, ranking.picks
    if ranking.count <= SLATE_SIZE:
        slate.explored = False
    elif not slate.explored:
        slate.probability = 1 - EXPLORATION
    elif demotes(seed):
        for slot in range(1, SLATE_SIZE):
            picks[slot - 1], picks[slot] = picks[slot], picks[slot - 1]
        slate.probability = EXPLORATION * _DEMOTION
    else:
        drawn, seen, odds = NONE, 0.0, 0.0
        for candidate in range(ranking.count):
            if candidate not in picks:
                # An item that has done better than expected when shown deserves another look.
                own = min(max(ranking.item_bias[candidate] ** 2, 1), _CURIOSITY)
                own = _CURIOSITY if is_new(visitor, candidate) else own
                seen += own
                if uniform(seed, 2 + candidate) * seen < own:
                    drawn, odds = candidate, own
        picks[SLATE_SIZE - 1] = drawn
        slate.probability = EXPLORATION * (1 - _DEMOTION) * odds / seen
