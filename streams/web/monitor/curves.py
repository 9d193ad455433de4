"""The history, as the dashboard draws it."""

import msgspec
import numpy as np

from models.monitoring.history import SECOND, Columns
from streams.events import Source, milliseconds_now
from streams.store.database import Database
from streams.store.history import History

_SHARES = {
    "shown": ("shown_followed", "shown"),
    "unshown": ("unshown_followed", "unshown"),
    "item_to_item": ("item_to_item", "unshown"),
    "top_n_category": ("top_n_category", "unshown"),
    "acceptance": ("accepted", "offered"),
    "delay": ("delay", "views"),
}


class Curves(msgspec.Struct):
    end: int  # the present, by the clock of the history
    times: list[int]
    values: dict[str, list[float | None]]


async def learning_curves(database: Database, source: Source, span: int) -> Curves:
    """The last `span` seconds, or all if it is 0. A replay ends with its latest event."""
    history, now = History(database, source), milliseconds_now()
    end = now if source == "live" else await history.latest() or now
    found = await history.since(_start(end, span))
    return Curves(end, found.times.tolist(), {it: found.share(*_SHARES[it]) for it in _SHARES})


async def service_curves(database: Database, span: int) -> Curves:
    now = milliseconds_now()
    found = await History(database, "service").since(_start(now, span))
    rates = {name: _per_second(found, name) for name in ("applied", "waiting", "dead")}
    return Curves(now, found.times.tolist(), rates)


def _start(end: int, span: int) -> int:
    return end - span * SECOND if span else 0


def _per_second(found: Columns, name: str) -> list[float | None]:
    return list((found.amount(name) / np.maximum(found.amount("seconds"), 1)).round(2).tolist())
