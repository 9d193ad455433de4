"""Bounded rows of counts, which keep the work per view the same for any catalogue size."""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel

RECENT_HALF_LIFE = 4000.0  # views of the whole site
_HALVE_AT = 2048.0  # so that old counts give way and none can overflow
_RECENT_SHELTER = 2.0  # how many old counts a fresh one is worth when an entry must go


def row_type(width: int) -> np.dtype[np.void]:
    """A row: the items most often counted in it, with all-time and recent counts."""
    return np.dtype(
        [
            ("updated", "i8"),
            ("total", "f4"),
            ("recent_total", "f4"),
            ("items", "i4", width),
            ("counts", "f4", width),
            ("recent", "f4", width),
        ]
    )


@kernel
def fading(row: Record, tick: int) -> np.float32:
    """The factor by which the row's recent counts have faded since it was last updated."""
    # The bound keeps products clear of denormal numbers, which are very slow.
    return np.float32(np.exp2(max((row.updated - tick) / RECENT_HALF_LIFE, -40.0)))


@kernel
def count(row: Record, item: int, amount: float, tick: int) -> None:
    """Add to an item's counts. A newcomer to a full row replaces the weakest entry."""
    fade, keep = fading(row, tick), np.float32(0.5 if row.total > _HALVE_AT else 1.0)
    at = -1
    for entry in range(len(row.items)):
        row.recent[entry] = row.recent[entry] * fade if row.recent[entry] > 1e-12 else 0
        row.counts[entry] *= keep
        at = max(at, entry if row.items[entry] == item else -1)
    if at < 0:
        at = _weakest(row)
        row.items[at], row.counts[at], row.recent[at] = item, 0, 0
    row.counts[at] += amount
    row.recent[at] += amount
    row.total = row.total * keep + amount
    row.recent_total = row.recent_total * fade + amount
    row.updated = tick


@kernel
def _weakest(row: Record) -> int:
    # Strength and place share one integer, so the search is a minimum that vectorises.
    least = np.int32(2**31 - 1)
    for entry in range(len(row.items)):
        strength = np.float32(row.counts[entry] + np.float32(_RECENT_SHELTER) * row.recent[entry])
        least = min(least, np.int32(strength.view(np.int32) & ~0xFF | entry))
    return int(least & 0xFF)
