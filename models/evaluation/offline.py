"""Runs the workers' step over a log, with the visitors in memory instead of Redis."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import takewhile

from trodden.models.pipeline import BatchResult, VisitorInput, process_batch
from trodden.models.recommend.config import LearnerConfig
from trodden.models.recommend.event import Event
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT


class OfflineLearner:
    """Learns as one worker would."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.states: dict[str, bytes] = {}
        self._heard: OrderedDict[str, int] = OrderedDict()  # active visitors, the quietest first

    def copy(self, config: LearnerConfig) -> "OfflineLearner":
        other = OfflineLearner(self.model.copy(config))
        other.states, other._heard = self.states.copy(), self._heard.copy()
        return other

    def learn(self, events: Sequence[Event]) -> BatchResult:
        """Apply the next events of a log that is sorted by time."""
        now = events[-1].ingestion_time
        due = takewhile(lambda who: self._heard[who] + SESSION_TIMEOUT < now, self._heard)
        merged = filter(None, (event.anonymous_id for event in events))
        involved = dict.fromkeys([*due, *(event.visitor_id for event in events), *merged])
        known = {who: VisitorInput(self.states.get(who), now) for who in involved}
        processed = process_batch(self.model, known, events)
        quietest_first = sorted(
            processed.visitors.items(), key=lambda pair: pair[1].ingestion_time or 0
        )
        for who, (state, heard) in quietest_first:
            self.states[who] = state
            self._heard.pop(who, None)
            if heard is not None:
                self._heard[who] = heard
        return processed
