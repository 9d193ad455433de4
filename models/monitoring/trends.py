"""Finds the concepts and items whose share of the latest views differs most from their usual."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.retrieval.popularity import LONG, MEDIUM
from trodden.models.recommend.tables import HALF_LIVES

_LISTED = 5  # each way


class Trend(Struct):
    name: str
    usual: float  # share of views
    lately: float


class Trends(Struct):
    rising: list[Trend]
    falling: list[Trend]


class Popularity(NamedTuple):
    """The parts of a model that trends are read from.

    A model that reclaims deleted items gets new tables and names, and leaves these as they were.
    So take them in the thread that applies deltas, and any other may read them.
    """

    items: Array
    concepts: Array
    item_ids: Mapping[int, str]
    concept_names: Mapping[int, str]
    tick: int

    @classmethod
    def of(cls, model: Model) -> Self:
        arrays, tick = model.arrays(), int(model.tables.ticks[0])
        return cls(arrays["items"], arrays["concepts"], model.item_ids, model.concept_names, tick)


def trends_in(popularity: Popularity) -> tuple[Trends, Trends]:
    """Of concepts, and of items. As in the model, a click that a slate caused counts for little."""
    items, concepts, item_ids, concept_names, tick = popularity
    viewed, half_lives = np.flatnonzero(items["views"]), np.array(HALF_LIVES)[[LONG, MEDIUM]]
    of_items = np.exp2(items["popularity"][viewed][:, [LONG, MEDIUM]] - tick / half_lives)
    fading = np.exp2((concepts["updated"][:, None] - tick) / half_lives)
    of_concepts = np.column_stack([concepts["lasting"], concepts["recent"]]) * fading
    totals = np.maximum(of_items.sum(axis=0), 1)
    return (
        _trends(of_concepts / totals, totals[1], concepts["key"], concept_names),
        _trends(of_items / totals, totals[1], items["key"][viewed], item_ids),
    )


def _trends(shares: Array, views: float, keys: Array, names: Mapping[int, str]) -> Trends:
    """`shares` has a row of usual and lately for each key, and `views` have been seen lately."""
    usual, lately = shares.T * views
    errors = (lately - usual) / np.sqrt((lately + usual) / 4 + 1)  # fading halves the variance
    luck = np.sqrt(2 * np.log(max(len(keys), 100)))  # the most that chance gives one of so many

    def moving(sign: int) -> list[Trend]:
        clear = np.flatnonzero(sign * errors > luck)
        clearest = clear[np.argsort(-sign * errors[clear])[:_LISTED]]
        return [Trend(names[int(keys[at])], *shares[at].tolist()) for at in clearest]

    return Trends(moving(1), moving(-1))
