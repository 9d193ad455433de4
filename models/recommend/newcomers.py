"""Judges an item only by the traffic since it arrived, and says which items are still new."""

from trodden.models.arrays import Record
from trodden.models.kernel import kernel

NEW_VIEWS = 5  # an item with fewer has not had its chance yet


@kernel
def is_late(arrived: float, tick: int) -> bool:
    """Whether most of the traffic so far came before this arrival."""
    return tick < 2 * arrived


@kernel
def is_newcomer(item: Record, tick: int) -> bool:
    return bool(item.listed and item.views < NEW_VIEWS and is_late(item.arrived, tick))


@kernel
def views_since(current: Record, candidate: Record, tick: int) -> float:
    """About how many of the current item's views came after the candidate had arrived."""
    return float(current.views * (1 + tick - candidate.arrived) / (1 + tick - current.arrived))
