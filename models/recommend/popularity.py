"""How popular items are at several half-lives, and which are the most popular.

An item's *heat* is `log2(faded views) + tick / half_life`. It needs no update as time passes,
cannot overflow, and orders items the same way at every tick.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel

HALF_LIVES = (100.0, 2000.0, 50000.0)  # views of the whole site
BRIEF, MEDIUM, LONG = range(3)
UNSEEN = -16.0  # the heat of an item with no view
_TREND_PRIOR = 5.0  # views

LEADERS = np.dtype([("heat", "f8", 8), ("items", "i4", 8)])


@kernel
def warm(item: Record, views: float, tick: int) -> None:
    for scale, half_life in enumerate(HALF_LIVES):
        now = tick / half_life
        item.heat[scale] = now + np.log2(views + np.exp2(item.heat[scale] - now))


@kernel
def log_views(item: Record, scale: int, tick: int) -> float:
    """log2 of the item's faded number of views."""
    return float(item.heat[scale] - tick * (1.0 / HALF_LIVES[scale]))


@kernel
def faded_ticks(scale: int, ticks: int) -> float:
    """The faded number of views of a site over so many ticks."""
    return float(HALF_LIVES[scale] / np.log(2.0) * (1 - np.exp2(-ticks / HALF_LIVES[scale])))


@kernel
def follow_trend(concept: Record, views: float, tick: int, usual: float) -> None:
    """Count views of a concept. `usual` is the ratio of recent to lasting views of the site."""
    since = np.float32(max(concept.updated - tick, -40 * HALF_LIVES[MEDIUM]))
    concept.recent = views + concept.recent * np.exp2(since / np.float32(HALF_LIVES[MEDIUM]))
    concept.lasting = views + concept.lasting * np.exp2(since / np.float32(HALF_LIVES[LONG]))
    ratio = (concept.recent + _TREND_PRIOR) / (concept.lasting * usual + _TREND_PRIOR)
    concept.trend, concept.updated = np.log2(np.float32(ratio)), tick


@kernel
def nominate(leaders: Record, item: int, heat: float) -> None:
    """Keep the item among the leaders if there is room or it is hotter than one of them."""
    coldest = 0
    for place in range(len(leaders.items)):
        if leaders.items[place] == item:
            leaders.heat[place] = heat
            return
        if leaders.items[coldest] != 0 and (
            leaders.items[place] == 0 or leaders.heat[place] < leaders.heat[coldest]
        ):
            coldest = place
    if leaders.items[coldest] == 0 or heat > leaders.heat[coldest]:
        leaders.items[coldest], leaders.heat[coldest] = item, heat


@kernel
def withdraw(leaders: Record, item: int) -> None:
    for place in range(len(leaders.items)):
        if leaders.items[place] == item:
            leaders.items[place] = 0
