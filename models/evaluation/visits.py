"""How a simulated visitor reacts to what a site shows."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

ATTENTION = (1.0, 0.6, 0.4)  # the chance of noticing each slot of a slate


class SimulatedSite(Protocol):
    """A made-up site, with the tastes of its visitors. `path` is a visit's views so far."""

    random: Random

    def leaving(self, here: str) -> float:
        """The chance that a visit ends on this item, whatever is shown."""

    def appeal(self, here: str, item: str) -> float:
        """The chance of following a recommendation that is noticed."""

    def wander(self, path: Sequence[str]) -> str | None:
        """Where a visitor goes by themselves, if anywhere."""

    def buying(self, path: Sequence[str]) -> float:
        """The chance of a purchase after the latest view."""


def next_view(site: SimulatedSite, path: Sequence[str], slate: Sequence[str] = ()) -> str | None:
    """None means that the visitor leaves."""
    return next_move(site, path, slate)[0]


def next_move(
    site: SimulatedSite, path: Sequence[str], slate: Sequence[str]
) -> tuple[str | None, bool]:
    """The next view, and whether a click leads to it. The visitor reads the slate from the top."""
    if path and site.random.random() < site.leaving(path[-1]):
        return None, False
    for attention, item in zip(ATTENTION, slate, strict=False):
        if site.random.random() < attention * site.appeal(path[-1], item):
            return item, True
    return site.wander(path), False


def buys(site: SimulatedSite, path: Sequence[str]) -> bool:
    return site.random.random() < site.buying(path)
