"""Says in words why a candidate was one."""

from trodden.models.arrays import Array
from trodden.models.recommend.signal import Signal

# The least value of a signal that is worth a mention.
_REASONS = {
    "viewed next after this item": (Signal.NEXT_COUNT, 1),
    "viewed next after the last two items": (Signal.PAIR_COUNT, 1),
    "viewed soon after this item": (Signal.LATER_SHARE, 64),
    "viewed soon after this visitor's earlier items": (Signal.SESSION_LATER, 64),
    "seen before by this visitor": (Signal.TIMES_SEEN, 1),
    "shares concepts with this item": (Signal.AFFINITY, 48),
    "fits this visitor's interests": (Signal.INTEREST, 80),
    "described in similar words": (Signal.LIKENESS, 112),
    "new in the catalogue": (Signal.NEWNESS, 1),
    "popular lately": (Signal.VIEWS_MEDIUM, 112),
}


def reasons_for(signals: Array) -> list[str]:
    """`signals` are those of one candidate."""
    return [reason for reason, (signal, least) in _REASONS.items() if signals[signal] >= least]
