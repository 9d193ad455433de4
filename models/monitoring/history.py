"""Sums of what happened, by time. Coarser steps reach further back, so the whole is bounded."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from models.arrays import Array
from models.monitoring.sightings import Sightings

SECOND = 1000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
KEPT = {2 * SECOND: 900, MINUTE: 2880, HOUR: 2160, DAY: 3660}  # rows at each step

_POINTS = 180  # of a curve
_STEADY, _FEWEST = 600, 50  # cases behind a share: as many as are wanted, and as will do

Row: TypeAlias = dict[str, float]


class Columns(NamedTuple):
    """Amounts by name, each with a value for each time."""

    times: Array
    amounts: Mapping[str, Array]

    @classmethod
    def of(cls, rows: Mapping[int, Row]) -> "Columns":
        times = sorted(rows)
        names = {name for row in rows.values() for name in row}
        amounts = {name: np.array([rows[at].get(name, 0.0) for at in times]) for name in names}
        return cls(np.array(times, np.int64), amounts)

    def amount(self, name: str) -> Array:
        return self.amounts.get(name, np.zeros(len(self.times)))

    def between(self, name: str, start: float, end: float) -> float:
        return float(self.amount(name)[(self.times >= start) & (self.times < end)].sum())

    def summed(self, step: int) -> "Columns":
        starts, places = np.unique(self.times // step * step, return_inverse=True)
        return Columns(starts, {name: np.bincount(places, it) for name, it in self.amounts.items()})

    def rows(self, most: int) -> dict[int, Row]:
        """The last few, without their zeros."""
        table = zip(*(it[-most:].tolist() for it in self.amounts.values()), strict=True)
        return {
            time: {name: it for name, it in zip(self.amounts, row, strict=True) if it}
            for time, row in zip(self.times[-most:].tolist(), table, strict=True)
        }

    def thinned(self, step: int) -> "Columns":
        """Rows of this step, summed into as many as a curve needs."""
        extent = int(np.ptp(self.times)) if len(self.times) else 0
        return self.summed(step * (1 + extent // (step * _POINTS)))

    def share(self, cases: str, chances: str) -> list[float | None]:
        """At each time, over as many of the rows up to it as make the share steady."""
        found, tried = (np.append(0, self.amount(it).cumsum()) for it in (cases, chances))
        starts = np.maximum(np.searchsorted(tried, tried[1:] - _STEADY, "right") - 1, 0)
        found, tried = found[1:] - found[starts], tried[1:] - tried[starts]
        unknown = (tried < _FEWEST) | (self.amount(chances) == 0)
        return list(np.ma.array((found / np.maximum(tried, 1)).round(4), mask=unknown).tolist())


def added(*rows: Row) -> Row:
    total = Counter[str]()
    for row in rows:
        total.update(row)
    return dict(total)


def columns_of(sightings: Sightings, delays: Array) -> Columns:
    """`delays` are the milliseconds from each view's arrival to its being learned.

    Being shown draws clicks to a slate, so the baselines are marked only where none was.
    """
    views, searches = sightings.views, sightings.searches
    own = views["continued"] & ~views["held_out"]
    shown, unshown = own & views["shown"], own & ~views["shown"]
    of_views = {
        "views": views["seen"],
        "delay": delays,
        "shown": shown,
        "shown_followed": shown & views["followed"],
        "unshown": unshown,
        "unshown_followed": unshown & views["followed"],
        "item_to_item": unshown & views["by_items"],
        "top_n_category": unshown & views["by_category"],
    }
    amounts = {name: np.append(it, np.zeros(len(searches))) for name, it in of_views.items()}
    amounts |= {it: np.append(np.zeros(len(views)), searches[it]) for it in ("offered", "accepted")}
    return Columns(np.append(views["time"], searches["time"]), amounts)
