"""Runs the workers' step over a log, with the visitors in memory instead of Redis."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import takewhile

from trodden.models.recommend.event import Event
from trodden.models.recommend.model import Model
from trodden.models.recommend.rules import Rules
from trodden.models.recommend.sessions import SESSION_TIMEOUT
from trodden.models.recommend.step import Known, Stepped, step


class OfflineLearner:
    """Learns as one worker would."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.states: dict[str, bytes] = {}
        self._heard: OrderedDict[str, int] = OrderedDict()  # active visitors, the quietest first

    def copy(self, rules: Rules) -> "OfflineLearner":
        other = OfflineLearner(self.model.copy(rules))
        other.states, other._heard = self.states.copy(), self._heard.copy()
        return other

    def learn(self, events: Sequence[Event]) -> Stepped:
        """Apply the next events of a log that is sorted by time."""
        now = events[-1].clock
        due = takewhile(lambda who: self._heard[who] + SESSION_TIMEOUT < now, self._heard)
        merged = filter(None, (event.anonymous_id for event in events))
        involved = dict.fromkeys([*due, *(event.visitor_id for event in events), *merged])
        known = {who: Known(self.states.get(who), now) for who in involved}
        stepped = step(self.model, known, events)
        quietest_first = sorted(stepped.visitors.items(), key=lambda pair: pair[1].heard or 0)
        for who, (state, heard) in quietest_first:
            self.states[who] = state
            self._heard.pop(who, None)
            if heard is not None:
                self._heard[who] = heard
        return stepped
