"""Turns a batch of entries into the change that one commit stores."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.ontology.records import Recipe
from trodden.models.recommend.event import Event
from trodden.models.recommend.model import Model
from trodden.models.recommend.sessions import Fate
from trodden.models.recommend.step import END_OF_TIME, Known, step
from trodden.streams.agents.cataloguing import lesson_of
from trodden.streams.agents.foretold import Foretold
from trodden.streams.agents.forwarding import lane_name, origin_header, origin_of
from trodden.streams.agents.intake import Content, Entry, dead_letter
from trodden.streams.choices import choices_of
from trodden.streams.events import DeadLetter, LoggedView, ReplayEnd, Slate
from trodden.streams.rollout import Rollout
from trodden.streams.store.erasures import Erasures
from trodden.streams.store.ledger import Change, LaneChange
from trodden.streams.store.parcels import encode
from trodden.streams.store.positions import Position
from trodden.streams.store.searches import LOGS
from trodden.streams.store.topics import SOURCES, Lane, Topic, home_partition, share_of

_DEAD_LETTERS = Lane(Topic.DEAD_LETTERS, 0)


class Batch:
    """Entries of one topic, sorted into what to learn, forward, drop and refuse."""

    def __init__(self, topic: Topic, positions: Mapping[Lane, Position]) -> None:
        self.topic = topic
        self._change = Change({lane: LaneChange(position) for lane, position in positions.items()})
        self.homes: dict[str, int] = {}  # the partition of each visitor involved
        self.clocks = {lane: position.clock for lane, position in positions.items()}
        self._owned = {lane.partition: self._change.lanes[lane] for lane in positions}
        self._entries: list[Entry] = []
        self._events: list[Event] = []
        self._others: list[Content] = []

    def sort(
        self, entries: Iterable[tuple[Lane, Entry]], erasures: Erasures, foretold: Foretold
    ) -> None:
        self._change.foretold = foretold.new
        for lane, entry in entries:
            content, event = entry.content, entry.event
            if event is not None:
                self.clocks[lane] = event.clock
                if entry.record.headers and self._was_forwarded_before(lane, entry):
                    continue
                if erasures.cover(event):
                    self._change.counts["erased"] += 1
                    continue
                home = home_partition(event.visitor_id)
                if home not in self._owned:
                    self._forward(lane, entry, event.visitor_id)
                elif foretold.repeats(entry):
                    self._change.counts[f"{self.topic}:repeat"] += 1
                else:
                    self.homes[event.visitor_id] = home
                    self._entries.append(entry)
                    self._events.append(event)
            elif isinstance(content, ReplayEnd):
                self.clocks[lane] = END_OF_TIME
            elif isinstance(content, DeadLetter):
                self._change.lanes[lane].parcels[_DEAD_LETTERS].append((None, encode(content), ()))
                self._change.counts["dead_letters"] += 1
            else:
                self._others.append(content)

    def file(self, model: Model, recipe: Recipe) -> None:
        """Learn the batch's catalogue items."""
        self._change.lesson = lesson_of(self._others, recipe)
        model.follow(self._change.lesson)

    def involved(self) -> list[str]:
        """The visitors whose states it needs. Those of logins may be another worker's."""
        merged = filter(None, (event.anonymous_id for event in self._events))
        return list(dict.fromkeys([*self.homes, *merged]))

    def learn(
        self,
        model: Model,
        states: Mapping[str, bytes | None],
        horizons: Mapping[int, int],
        rollout: Rollout,
    ) -> None:
        """Learn the batch's events, given the state of each visitor involved."""
        known = {
            who: Known(it, horizons.get(self.homes.get(who, -1), 0)) for who, it in states.items()
        }
        stepped = step(model, known, self._events, share_of(self.clocks))
        self._change.lesson = stepped.lesson
        stepped.lesson.sightings.live = self.topic is Topic.EVENTS
        for visitor_id, partition in self.homes.items():
            self._owned[partition].visitors[visitor_id] = stepped.visitors[visitor_id]
        for partition, owned in self._owned.items():
            owned.position = replace(owned.position, horizon=horizons[partition])
        self._change.erased = [event.visitor_id for event in self._events if event.deed == "erase"]
        logins = (event for event in self._events if event.anonymous_id)
        self._change.logins = [(it.visitor_id, it.anonymous_id, it.time) for it in logins]

        for visitor_id, trail in stepped.trails:
            home = self._owned[self.homes[visitor_id]]
            home.parcels[LOGS[self.topic]].append((None, encode(trail), ()))
        for row, reason in stepped.impossible.items():
            letter = encode(dead_letter(self._entries[row].record, reason))
            home = self._owned[self.homes[self._events[row].visitor_id]]
            home.parcels[_DEAD_LETTERS].append((None, letter, ()))

        results = stepped.results
        self._change.counts["searches"] += len(stepped.trails)
        tallies = {fate.name.lower(): results["fate"] == fate for fate in Fate}
        tallies |= {name: results[name] for name in ("continued", "followed")}
        tallies["throttled"] = tallies["applied"] & np.array(
            [it.throttled for it in self._events], bool
        )
        for name, cases in tallies.items():
            self._change.counts[f"{self.topic}:{name}"] += int(cases.sum())
        if rollout.holdout and self.topic is Topic.EVENTS:
            self._change.counts += self._trial_counts(model, rollout, results)
        self._answer(model, np.flatnonzero(tallies["applied"]).tolist(), results["slate"])

    def finish(self, next_offset: Callable[[Lane], int]) -> Change:
        """The change, with only the lanes in which something has happened."""
        for lane, change in list(self._change.lanes.items()):
            offset = next_offset(lane)
            if offset == change.position.offset and not change.visitors:
                del self._change.lanes[lane]
            change.position = replace(change.position, offset=offset, clock=self.clocks[lane])
        return self._change

    def _trial_counts(self, model: Model, rollout: Rollout, results: Array) -> Counter[str]:
        events, applied = self._events, results["fate"] == Fate.APPLIED
        rewards = np.array([model.rules.rewards.get(event.kind, 0) for event in events])
        cases = {
            "slates": applied & np.array([event.served is not None for event in events], bool),
            "follows": results["rewarded"],
            "sessions": results["parted"],
            "deeds": applied & (rewards > 0),
        }
        return rollout.tally([event.visitor_id for event in events], cases)

    def _answer(self, model: Model, applied: list[int], slates: Array) -> None:
        outputs = {
            partition: owned.parcels[Lane(Topic.RECOMMENDATIONS, partition)]
            for partition, owned in self._owned.items()
        }
        for row, decided in zip(applied, choices_of(model, slates[applied]), strict=True):
            view = self._entries[row].content
            if isinstance(view, LoggedView):
                choice, who = view.served or decided, view.visitor_id
                about = view.id, who, view.item_id, view.timestamp, SOURCES[self.topic]
                slate = Slate(*about, choice.items, choice.explored, choice.probability)
                outputs[self.homes[who]].append((who.encode(), encode(slate), ()))

    def _forward(self, lane: Lane, entry: Entry, visitor_id: str) -> None:
        sender, home = self._change.lanes[lane], Lane(self.topic, home_partition(visitor_id))
        offset = entry.record.offset
        header = origin_header(lane_name(lane, sender.position), offset)
        sender.parcels[home].append((visitor_id.encode(), entry.record.value, (header,)))
        sent = sender.position.sent | {home.partition: offset}
        sender.position = replace(sender.position, sent=sent)

    def _was_forwarded_before(self, lane: Lane, entry: Entry) -> bool:
        """A lane forwards in order, so an offset that is not the highest from it is a repeat."""
        if not (origin := origin_of(entry.record)):
            return False
        receiver, (name, offset) = self._change.lanes[lane], origin
        if offset <= receiver.position.forwarded.get(name, -1):
            return True
        forwarded = receiver.position.forwarded | {name: offset}
        receiver.position = replace(receiver.position, forwarded=forwarded)
        return False
