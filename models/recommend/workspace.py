"""The buffers through which one stage hands its output to the next. They are allocated once."""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.baskets.choice import BASKET_CHOICE
from trodden.models.recommend.baskets.sources import BASKET
from trodden.models.recommend.config import CONFIG, LearnerConfig, Policy
from trodden.models.recommend.ranking.baselines import BASELINE
from trodden.models.recommend.ranking.choice import CHOICE
from trodden.models.recommend.ranking.slates import RANKING
from trodden.models.recommend.result import RESULT
from trodden.models.recommend.retrieval.pool import POOL
from trodden.models.recommend.retrieval.trending import WINDOW_TOP, WINDOWS
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.value.annealing import Members, members_of
from trodden.models.recommend.value.paper import PAPER
from trodden.models.recommend.visitor.record import VISITOR
from trodden.models.references import by_reference

_BUFFERS = np.dtype(
    [
        ("config", CONFIG),
        ("pool", POOL),
        ("choice", CHOICE),
        ("basket", BASKET),
        ("basket_choice", BASKET_CHOICE),
        ("lines_counted", "i8"),  # of the batch's baskets
        ("ranking", RANKING),
        ("baseline", BASELINE),
        ("paper", PAPER),
        ("visitor", VISITOR),  # a copy, for a slate that must not move its visitor on
        ("result", RESULT),  # of a preview, which nobody reads
    ],
    align=True,
)


@by_reference
class Workspace(NamedTuple):
    buffers: Array  # one record
    places: Array  # item row -> its place in the pool, or 0
    by_concept: Array  # concept row -> its weight in x(s) and in the current item's u
    window_tops: Array  # the trending items of each window, as they were last found
    members: Members  # empty under the default policy


def new_workspace(tables: Tables, config: LearnerConfig) -> Workspace:
    buffers = np.zeros(1, _BUFFERS)
    buffers["config"] = config.encoded()
    items = tables.items[: 0 if config.policy is Policy.DEFAULT else None]
    return Workspace(
        buffers,
        np.zeros(len(tables.items), np.uint16),
        np.zeros((len(tables.concepts), 2), np.float32),
        np.zeros(WINDOWS, WINDOW_TOP),
        members_of(items, len(tables.concepts)),
    )
