"""Keeps one visitor, or a crawler, from teaching the same step over and over.

Each step sets a bit of the visitor's first row of marks, or else of the second, and teaches nothing
if both were set. So between two idle spells a visitor teaches any step twice at most, and 2,048 in
all. Steps share bits, which in a session of 300 different ones mutes about one in a hundred.
"""

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.mixing import mix
from trodden.models.recommend.visitor import STEP_BYTES


@kernel
def is_news(visitor: Record, item_key: int) -> bool:
    """Mark the step to this item, and return whether it is worth learning from."""
    bit = mix(visitor.history[0] if visitor.depth else 0, item_key) % (8 * STEP_BYTES)
    for row in range(2):
        if not visitor.steps[row, bit // 8] >> bit % 8 & 1:
            visitor.steps[row, bit // 8] |= 1 << bit % 8
            return True
    return False
