"""Decides on the slate among a visitor's candidates, by the decomposition of SlateQ.

Q(s, a) sums over all that the visitor may do next (Ie et al. 2019). They click an item c of the
slate, which earns the reward and is worth w(s, c), or else they go on as the forecast has it. A
click comes at the expense of all below it, so a slot gets the largest *ranking score*

    P(click on c) (reward + w(s, c) − the value of the slots below),

where those are the slots of the slate found in the round before.
"""

import numpy as np

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel, prefetch
from trodden.models.recommend.ranking.choice import hit_rate
from trodden.models.recommend.ranking.clicks import (
    attraction,
    click_cross_of,
    forecast_byte,
    linear_term,
    near_copy_term,
    seen_term,
    sigmoid,
    slot_term,
)
from trodden.models.recommend.ranking.exploration import exploration_weight, explore, uncertainty_of
from trodden.models.recommend.retrieval.pool import candidate_row
from trodden.models.recommend.retrieval.popularity import is_discovery
from trodden.models.recommend.signals import Signal
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.sarsa import (
    item_tiles,
    outcome_tiles,
    shrunk,
    state_tiles,
    total,
)
from trodden.models.recommend.visitor.history import candidate_of
from trodden.models.recommend.visitor.record import CANDIDATES, NONE, SLATE_SIZE, VALUE_TILINGS

_ROUNDS = 2
_OF_THOSE_BELOW, _OF_THE_SLATE = 0.8, 0.97  # under 1, so that no slot is wasted for their sake
# Until it has had its views, an item is forecast as if it were so many times likelier.
_IF_NEW, _IF_DISCOVERED = 4.0, 2.0
_NEW_OPTIMISM = 1.1  # added to the logit of a new item that has never been shown
_CLEAR_GAIN = 0.3  # in units of the reward for a click

RANKING = np.dtype(
    [
        ("count", "i8"),  # of the candidates
        ("strategy", "i8"),
        ("reward", "f8"),  # for a click
        ("best_gain", "f8"),  # the most by which a candidate is worth more than the mean
        ("unaided", "f8"),  # the mean advantage of what the visitor does with no click
        ("tiles", "u4", (CANDIDATES, VALUE_TILINGS // 2)),  # of each one's value
        ("linear", "i8", CANDIDATES),  # that term of the click model
        ("chance", "f4", CANDIDATES),  # p(c|s)
        ("advantage", "f4", CANDIDATES),  # w(s, c) − w(s, none)
        ("worth", "f4", CANDIDATES),  # the reward, and as much of the advantage as is not noise
        ("attraction", "f4", CANDIDATES),  # the click model's logit, but for the slot
        ("clicks", "f4", CANDIDATES),  # the chance of one in the top slot
        ("scores", "f4", CANDIDATES),
        ("draw_weights", "f4", CANDIDATES),
        ("families", "i4", CANDIDATES),
        ("forecast", "u1", CANDIDATES),  # p(c|s) as the click model takes it
        ("repeats", "u1", CANDIDATES),  # it is a near-copy of an item higher in the slate
        ("below", "f8", SLATE_SIZE),  # the value of what comes after each slot
        ("picks", "i8", SLATE_SIZE),  # the candidate in each slot
    ],
    align=True,
)


@kernel
def begin_ranking(
    tables: Tables, config: Record, pool: Record, visitor: Record, ranking: Record
) -> None:
    """Start to fetch the candidates' values, which arrive while their chances are worked out."""
    ranking.count, ranking.reward, ranking.strategy = pool.count, config.follow, visitor.strategy
    for candidate in range(ranking.count):
        row = candidate_row(pool, candidate)
        ranking.families[candidate] = tables.items[row].family
        for tiling, tile in enumerate(item_tiles(tables, visitor, candidate, row)):
            ranking.tiles[candidate, tiling] = tile
            prefetch(tables.weights, tile)
    ranking.scores[:], ranking.picks[:] = -np.inf, NONE


@kernel
def forecast(tables: Tables, pool: Record, visitor: Record, chance: Array, ranking: Record) -> None:
    """Score the candidates by their chance and their worth, and note the best."""
    ignored, mean = total(tables.weights, outcome_tiles(tables, visitor, NONE)), 0.0
    for candidate in range(ranking.count):
        ranking.chance[candidate] = chance[candidate]
        ranking.advantage[candidate] = total(tables.weights, ranking.tiles[candidate]) - ignored
        mean += ranking.chance[candidate] * ranking.advantage[candidate]
    ranking.unaided, ranking.best_gain = hit_rate(tables.weights, visitor) * mean, 0
    for candidate in range(ranking.count):
        item, optimism = tables.items[candidate_row(pool, candidate)], 1.0
        if _is_new(visitor, candidate):
            optimism = _IF_NEW
        elif item.listed and is_discovery(item, tables.ticks[0]):
            optimism = _IF_DISCOVERED
        above = ranking.advantage[candidate] - mean
        gain = shrunk(tables.weights, ranking.tiles[candidate, 0], above)
        ranking.worth[candidate] = ranking.reward + mean + gain
        ranking.best_gain = max(ranking.best_gain, gain)
        worth = ranking.worth[candidate] - ranking.unaided
        ranking.scores[candidate] = ranking.chance[candidate] * optimism * worth
    for slot in range(SLATE_SIZE):
        ranking.picks[slot] = best = _best_left(ranking)
        visitor.forecast[slot] = visitor.candidates[best] if best != NONE else 0


@kernel
def _is_new(visitor: Record, candidate: int) -> bool:
    return bool(visitor.signals[Signal.NEWNESS.value, candidate] > 0)


@kernel
def _best_left(ranking: Record) -> int:
    best = NONE
    for candidate in range(ranking.count):
        better = best == NONE or ranking.scores[candidate] > ranking.scores[best]
        if better and candidate not in ranking.picks:
            best = candidate
    return best


@kernel
def adopt_retrieved(tables: Tables, pool: Record, ranking: Record, visitor: Record) -> None:
    """A list of what is trending or recent keeps the order of its retrieval scores."""
    ranking.count, ranking.scores[:], ranking.picks[:] = pool.count, -np.inf, NONE
    visitor.candidates[:], visitor.signals[:], ranking.repeats[:] = 0, 0, False
    for candidate in range(pool.count):
        visitor.candidates[candidate] = tables.items[candidate_row(pool, candidate)].key
        ranking.scores[candidate] = pool.scores[pool.candidates[candidate]]
    for slot in range(SLATE_SIZE):
        ranking.picks[slot] = _best_left(ranking)
    _note_picks(ranking, 1.0, visitor)


@kernel
def adopt_forecast(tables: Tables, ranking: Record, visitor: Record) -> float:
    """A replayed view's slate is never shown, so it is the forecast. Return Q(s, a)."""
    hits, gain = hit_rate(tables.weights, visitor), ranking.unaided
    _note_picks(ranking, hits, visitor)
    for pick in ranking.picks:
        gain += hits * ranking.chance[pick] * ranking.reward if pick != NONE else 0
    return float(_base_value(tables, visitor) + gain)


@kernel
def score_clicks(weights: Array, origin: int, visitor: Record, ranking: Record) -> None:
    """Score the forecast candidates for the top slot of a slate on this item's page."""
    # Where reminders are not clicked, that a visitor may turn back counts against no other item.
    strategy = ranking.strategy
    top, clickable = slot_term(weights, strategy, 0), 1e-6
    for candidate in range(ranking.count):
        prefetch(weights, click_cross_of(strategy, origin, visitor.candidates[candidate]))
        seen = seen_term(weights, strategy, visitor.signals[Signal.RELATION.value, candidate])
        clickable += ranking.chance[candidate] * (np.exp(seen) if seen < 0 else 1)
    for candidate in range(CANDIDATES):
        ranking.linear[candidate] = linear_term(weights, strategy, visitor.signals[:, candidate])
    for candidate in range(ranking.count):
        key, signals = visitor.candidates[candidate], visitor.signals[:, candidate]
        ranking.forecast[candidate] = likely = forecast_byte(ranking.chance[candidate] / clickable)
        linear, is_new = ranking.linear[candidate], _is_new(visitor, candidate)
        logit = attraction(weights, strategy, signals, linear, likely, origin, key)
        optimism = _NEW_OPTIMISM * uncertainty_of(weights, key) if is_new else 0
        ranking.clicks[candidate] = sigmoid(top + logit + optimism)
        ranking.draw_weights[candidate] = exploration_weight(weights, key, is_new)
        ranking.attraction[candidate], ranking.repeats[candidate] = logit, False
    _score(ranking, ranking.unaided, 1.0)


@kernel
def _score(ranking: Record, forgone: float, near_copy: float) -> None:
    for candidate in range(ranking.count):
        clicks = ranking.clicks[candidate] * (near_copy if ranking.repeats[candidate] else 1)
        ranking.scores[candidate] = clicks * (ranking.worth[candidate] - forgone)


@kernel
def compose_slate(tables: Tables, ranking: Record, seed: int, visitor: Record) -> float:
    """Note the best slate in the visitor's record, and return Q(s, a)."""
    weights, ranking.below[:] = tables.weights, ranking.unaided
    near_copy = np.exp(min(near_copy_term(weights, ranking.strategy), 0))
    for earlier_rounds in range(_ROUNDS):
        if earlier_rounds:
            _value_slots(weights, ranking)
        ranking.picks[:], ranking.repeats[:] = NONE, False
        for slot in range(min(SLATE_SIZE, ranking.count)):
            _score(ranking, ranking.below[slot], near_copy)
            _place(ranking, slot, _best_left(ranking))
    explore(visitor.slate, seed, ranking)
    _note_picks(ranking, 1.0, visitor)
    return _base_value(tables, visitor) + _gain(weights, ranking, 0)


@kernel
def _value_slots(weights: Array, ranking: Record) -> None:
    """Note what a click in each slot forgoes.

    Where a candidate is clearly worth more than the rest, that is nearly the whole slate's value.
    It gets that candidate shown while the click model still underrates it for want of showings.
    """
    whole = _OF_THE_SLATE * (_gain(weights, ranking, 0) - ranking.unaided)
    clarity = min((ranking.best_gain / ranking.reward / _CLEAR_GAIN) ** 2, 1)
    for slot in range(SLATE_SIZE):
        below = _OF_THOSE_BELOW * (_gain(weights, ranking, slot + 1) - ranking.unaided)
        ranking.below[slot] = ranking.unaided + below + clarity * (whole - below)


@kernel
def adopt_served(tables: Tables, ranking: Record, served: Array, visitor: Record) -> float:
    """Take the slate that has been served already, and return Q(s, a)."""
    ranking.picks[:] = NONE
    for slot, key in enumerate(served[:SLATE_SIZE]):
        _place(ranking, slot, candidate_of(visitor, key))
    _note_picks(ranking, 1.0, visitor)
    return _base_value(tables, visitor) + _gain(tables.weights, ranking, 0)


@kernel
def _place(ranking: Record, slot: int, pick: int) -> None:
    ranking.picks[slot] = pick
    if pick != NONE and ranking.families[pick] != 0:
        for other in range(ranking.count):
            is_copy = ranking.families[other] == ranking.families[pick]
            ranking.repeats[other] |= is_copy and other not in ranking.picks


@kernel
def _gain(weights: Array, ranking: Record, first: int) -> float:
    """Q(s, a) − w(s, none) of the picks from this slot on."""
    gain, reading = 0.0, 1.0
    for slot, pick in enumerate(ranking.picks):
        if pick != NONE and slot >= first:
            logit = ranking.attraction[pick] + slot_term(weights, ranking.strategy, slot)
            click = reading * sigmoid(logit)
            gain += click * (ranking.reward + ranking.advantage[pick])
            reading -= click
    return float(gain + reading * ranking.unaided)


@kernel
def _base_value(tables: Tables, visitor: Record) -> float:
    return total(tables.weights, state_tiles(visitor) + outcome_tiles(tables, visitor, NONE))


@kernel
def _note_picks(ranking: Record, unit: float, visitor: Record) -> None:
    slate, ceiling = visitor.slate, np.inf
    for slot, pick in enumerate(ranking.picks):
        slate.items[slot], slate.scores[slot] = 0, 0
        if pick != NONE:
            ceiling = min(ceiling, unit * ranking.scores[pick])
            slate.items[slot], slate.scores[slot] = visitor.candidates[pick], ceiling
