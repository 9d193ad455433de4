"""What an event that is no view does to its visitor."""

from trodden.models.arrays import Array, Record
from trodden.models.kernel import kernel
from trodden.models.recommend.event import Effect
from trodden.models.recommend.mixing import mix
from trodden.models.recommend.rules import MAX_REWARD
from trodden.models.recommend.slates import mark_shown
from trodden.models.recommend.state import add_interest, remembered
from trodden.models.recommend.visitor import BOUGHT, HISTORY, INTERESTS


@kernel
def note_deed(visitors: Array, visitor: Record, event: Record) -> None:
    if visitor.depth > 0:
        visitor.earned = min(max(visitor.earned + event.reward, -MAX_REWARD), MAX_REWARD)
    if event.effect == Effect.PURCHASE.value and event.subject != 0:
        for place in range(BOUGHT - 1, 0, -1):
            visitor.bought[place] = visitor.bought[place - 1]
        visitor.bought[0] = event.subject
    elif event.effect == Effect.IMPRESSION.value:
        if visitor.depth > 0 and event.slate_id == visitor.slate_id:
            mark_shown(visitor)
        else:
            visitor.seen_early = event.slate_id
    elif event.effect == Effect.LOGIN.value and event.subject != event.visitor:
        _merge(visitor, visitors[event.subject])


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
