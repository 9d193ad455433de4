"""What an event that is no view does to its visitor: a reward, purchase, impression or login."""

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.config import MAX_REWARD
from trodden.models.recommend.event import FeedbackType
from trodden.models.recommend.hashing import mix
from trodden.models.recommend.visitor.history import add_interest, remembered
from trodden.models.recommend.visitor.record import (
    BOUGHT,
    CANDIDATES,
    HISTORY,
    INTERESTS,
    NONE,
    SLATE_SIZE,
)


@kernel
def apply_feedback(visitors: Array, visitor: Record, event: Record) -> None:
    if visitor.depth > 0:
        visitor.earned = min(max(visitor.earned + event.reward, -MAX_REWARD), MAX_REWARD)
    if event.feedback == FeedbackType.PURCHASE.value and event.subject != 0:
        for place in range(BOUGHT - 1, 0, -1):
            visitor.bought[place] = visitor.bought[place - 1]
        visitor.bought[0] = event.subject
    elif event.feedback == FeedbackType.IMPRESSION.value:
        if visitor.depth > 0 and event.slate_id == visitor.slate_id:
            mark_shown(visitor)
        else:
            visitor.seen_early = event.slate_id
    elif event.feedback == FeedbackType.LOGIN.value and event.subject != event.visitor:
        _merge(visitor, visitors[event.subject])


@kernel
def mark_shown(visitor: Record) -> None:
    # A shown item is clicked because it is shown. Its slot takes that credit, and is 0 whenever
    # candidates are ranked, so the service does not learn to repeat itself.
    visitor.earns = True
    for slot in range(SLATE_SIZE):
        candidate = candidate_of(visitor, visitor.slate.items[slot])
        if candidate != NONE:
            visitor.slots[candidate] = 1 + slot


@kernel
def candidate_of(visitor: Record, item_key: int) -> int:
    """Which of the pending candidates this item is, or NONE."""
    found = NONE
    for candidate in range(CANDIDATES):
        found = max(found, candidate if visitor.candidates[candidate] == item_key else NONE)
    return found if item_key != 0 else NONE


@kernel
def _merge(user: Record, anonymous: Record) -> None:
    """Put the anonymous history in front of the user's own, unless it has just been."""
    stamp = mix(anonymous.history[0], anonymous.time) >> 32
    if anonymous.views == 0 or user.merged == stamp:
        return
    moved = remembered(anonymous)
    for position in range(HISTORY - 1, -1, -1):
        earlier = position - moved
        user.history[position] = (
            anonymous.history[position] if earlier < 0 else user.history[earlier]
        )
    for entry in range(INTERESTS):
        if anonymous.interest[entry] > 0:
            add_interest(user, anonymous.concepts[entry], anonymous.interest[entry])
    for place in range(BOUGHT):
        user.bought[place] = anonymous.bought[place] or user.bought[place]
    user.views += anonymous.views
    user.merged = stamp
