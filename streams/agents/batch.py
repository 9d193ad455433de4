"""Turns a batch of entries into the change that one commit stores."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.ontology.records import OntologyConfig
from trodden.models.pipeline import END_OF_TIME, VisitorInput, process_batch
from trodden.models.recommend.event import Event
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.streams.agents.cataloguing import catalogue_delta
from trodden.streams.agents.forwarding import origin_header, origin_of, partition_name
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import Content, Entry, dead_letter
from trodden.streams.config.holdout import Holdout
from trodden.streams.schemas.events import LoggedView, ReplayEnd
from trodden.streams.schemas.outputs import DeadLetter, Slate, choices_of
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.searches import LOGS
from trodden.streams.store.kafka.topics import SOURCES, Partition, Topic, home_partition, share_of
from trodden.streams.store.redis.checkpoint import Checkpoint, PartitionCheckpoint, Position

_DEAD_LETTERS = Partition(Topic.DEAD_LETTERS, 0)


class Batch:
    """Entries of one topic, sorted into what to learn, forward, drop and refuse."""

    def __init__(self, topic: Topic, positions: Mapping[Partition, Position]) -> None:
        self.topic = topic
        self._change = Checkpoint(
            {partition: PartitionCheckpoint(position) for partition, position in positions.items()}
        )
        self.homes: dict[str, int] = {}  # the partition of each visitor involved
        self.ingestion_times = {
            partition: position.ingestion_time for partition, position in positions.items()
        }
        self._owned = {
            partition.number: self._change.partitions[partition] for partition in positions
        }
        self._entries: list[Entry] = []
        self._events: list[Event] = []
        self._others: list[Content] = []

    def sort(
        self,
        entries: Iterable[tuple[Partition, Entry]],
        erasures: Erasures,
        future_dated: FutureDatedEvents,
    ) -> None:
        self._change.future_dated = future_dated.new
        for partition, entry in entries:
            content, event = entry.content, entry.event
            if event is not None:
                self.ingestion_times[partition] = event.ingestion_time
                if entry.record.headers and self._was_forwarded_before(partition, entry):
                    continue
                if erasures.cover(event):
                    self._change.counts["erased"] += 1
                    continue
                home = home_partition(event.visitor_id)
                if home not in self._owned:
                    self._forward(partition, entry, event.visitor_id)
                elif future_dated.repeats(entry):
                    self._change.counts[f"{self.topic}:repeat"] += 1
                else:
                    self.homes[event.visitor_id] = home
                    self._entries.append(entry)
                    self._events.append(event)
            elif isinstance(content, ReplayEnd):
                self.ingestion_times[partition] = END_OF_TIME
            elif isinstance(content, DeadLetter):
                self._change.partitions[partition].batches[_DEAD_LETTERS].append(
                    (None, encode(content), ())
                )
                self._change.counts["dead_letters"] += 1
            else:
                self._others.append(content)

    def file(self, model: Model, ontology: OntologyConfig) -> None:
        """Learn the batch's catalogue items."""
        self._change.delta = catalogue_delta(self._others, ontology)
        model.apply(self._change.delta)

    def involved(self) -> list[str]:
        """The visitors whose states it needs. Those of logins may be another worker's."""
        merged = filter(None, (event.anonymous_id for event in self._events))
        return list(dict.fromkeys([*self.homes, *merged]))

    def learn(
        self,
        model: Model,
        states: Mapping[str, bytes | None],
        watermarks: Mapping[int, int],
        holdout: Holdout,
    ) -> None:
        """Learn the batch's events, given the state of each visitor involved."""
        known = {
            who: VisitorInput(it, watermarks.get(self.homes.get(who, -1), 0))
            for who, it in states.items()
        }
        processed = process_batch(model, known, self._events, share_of(self.ingestion_times))
        self._change.delta, self._change.predictions = processed.delta, processed.predictions
        processed.predictions.live = self.topic is Topic.EVENTS
        for visitor_id, number in self.homes.items():
            self._owned[number].visitors[visitor_id] = processed.visitors[visitor_id]
        for number, owned in self._owned.items():
            owned.position = replace(owned.position, watermark=watermarks[number])
        self._change.erased = [
            event.visitor_id for event in self._events if event.feedback == "erase"
        ]
        logins = (event for event in self._events if event.anonymous_id)
        self._change.logins = [(it.visitor_id, it.anonymous_id, it.time) for it in logins]

        for visitor_id, trail in processed.trails:
            home = self._owned[self.homes[visitor_id]]
            home.batches[LOGS[self.topic]].append((None, encode(trail), ()))
        for row, reason in processed.impossible.items():
            letter = encode(dead_letter(self._entries[row].record, reason))
            home = self._owned[self.homes[self._events[row].visitor_id]]
            home.batches[_DEAD_LETTERS].append((None, letter, ()))

        results = processed.results
        self._change.counts["searches"] += len(processed.trails)
        tallies = {fate.name.lower(): results["status"] == fate for fate in EventStatus}
        tallies |= {name: results[name] for name in ("continued", "followed")}
        tallies["throttled"] = tallies["applied"] & np.array(
            [it.throttled for it in self._events], bool
        )
        for name, cases in tallies.items():
            self._change.counts[f"{self.topic}:{name}"] += int(cases.sum())
        if holdout.share and self.topic is Topic.EVENTS:
            self._change.counts += self._trial_counts(model, holdout, results)
        self._answer(model, np.flatnonzero(tallies["applied"]).tolist(), results["slate"])

    def finish(self, next_offset: Callable[[Partition], int]) -> Checkpoint:
        """The change, with only the lanes in which something has happened."""
        for partition, change in list(self._change.partitions.items()):
            offset = next_offset(partition)
            if offset == change.position.offset and not change.visitors:
                del self._change.partitions[partition]
            change.position = replace(
                change.position, offset=offset, ingestion_time=self.ingestion_times[partition]
            )
        return self._change

    def _trial_counts(self, model: Model, holdout: Holdout, results: Array) -> Counter[str]:
        events, applied = self._events, results["status"] == EventStatus.APPLIED
        rewards = np.array([model.config.rewards.get(event.kind, 0) for event in events])
        cases = {
            "slates": applied & np.array([event.served is not None for event in events], bool),
            "follows": results["rewarded"],
            "sessions": results["session_ended"],
            "deeds": applied & (rewards > 0),
        }
        return holdout.tally([event.visitor_id for event in events], cases)

    def _answer(self, model: Model, applied: list[int], slates: Array) -> None:
        outputs = {
            number: owned.batches[Partition(Topic.RECOMMENDATIONS, number)]
            for number, owned in self._owned.items()
        }
        for row, decided in zip(applied, choices_of(model, slates[applied]), strict=True):
            view = self._entries[row].content
            if isinstance(view, LoggedView):
                choice, who = view.served or decided, view.visitor_id
                about = view.id, who, view.item_id, view.timestamp, SOURCES[self.topic]
                slate = Slate(*about, choice.items, choice.explored, choice.probability)
                outputs[self.homes[who]].append((who.encode(), encode(slate), ()))

    def _forward(self, partition: Partition, entry: Entry, visitor_id: str) -> None:
        sender, home = (
            self._change.partitions[partition],
            Partition(self.topic, home_partition(visitor_id)),
        )
        offset = entry.record.offset
        header = origin_header(partition_name(partition, sender.position), offset)
        sender.batches[home].append((visitor_id.encode(), entry.record.value, (header,)))
        sent = sender.position.sent | {home.number: offset}
        sender.position = replace(sender.position, sent=sent)

    def _was_forwarded_before(self, partition: Partition, entry: Entry) -> bool:
        """A lane forwards in order, so an offset that is not the highest from it is a repeat."""
        if not (origin := origin_of(entry.record)):
            return False
        receiver, (name, offset) = self._change.partitions[partition], origin
        if offset <= receiver.position.forwarded.get(name, -1):
            return True
        forwarded = receiver.position.forwarded | {name: offset}
        receiver.position = replace(receiver.position, forwarded=forwarded)
        return False
