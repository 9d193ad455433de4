"""Decides what becomes of each entry: it is learned here, forwarded, dropped or set aside."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from trodden.models.pipeline import END_OF_TIME
from trodden.models.recommend.event import Event
from trodden.streams.agents.forwarding import forward, is_forwarded_again
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import Content, Entry
from trodden.streams.schemas.events import ReplayEnd
from trodden.streams.schemas.outputs import DeadLetter
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import DEAD_LETTERS, Partition, Topic, home_partition
from trodden.streams.store.redis.checkpoint import Checkpoint, PartitionCheckpoint, Position


@dataclass
class Batch:
    """What this worker has to learn from some entries of one topic."""

    topic: Topic
    events: list[Event] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # of those events
    homes: dict[str, int] = field(default_factory=dict)  # each visitor's partition
    others: list[Content] = field(default_factory=list)  # such as changes to the catalogue


def route(
    topic: Topic,
    entries: Iterable[tuple[Partition, Entry]],
    positions: Mapping[Partition, Position],
    erasures: Erasures,
    future_dated: FutureDatedEvents,
) -> tuple[Batch, Checkpoint]:
    """Return what is to be learned, and a checkpoint that accounts for all other entries.

    `positions` are those of the topic's partitions that this worker owns.
    """
    owned = {partition: PartitionCheckpoint(it) for partition, it in positions.items()}
    batch, checkpoint = Batch(topic), Checkpoint(owned, future_dated=future_dated.new)
    owned_homes, ingestion_times = {partition.number for partition in owned}, {}
    for partition, entry in entries:
        if (event := entry.event) is not None:
            ingestion_times[partition] = event.ingestion_time
            if entry.record.headers and is_forwarded_again(entry.record, owned[partition]):
                continue
            if erasures.covers(event):
                checkpoint.counts["erased"] += 1
            elif (home := home_partition(event.visitor_id)) not in owned_homes:
                forward(entry.record, event.visitor_id, partition, owned[partition])
            elif future_dated.repeats(entry):
                checkpoint.counts[f"{topic}:repeat"] += 1
            else:
                batch.homes[event.visitor_id] = home
                batch.entries.append(entry)
                batch.events.append(event)
        elif isinstance(entry.content, ReplayEnd):
            ingestion_times[partition] = END_OF_TIME
        elif isinstance(entry.content, DeadLetter):
            owned[partition].batches[DEAD_LETTERS].append((None, encode(entry.content), ()))
            checkpoint.counts["dead_letters"] += 1
        else:
            batch.others.append(entry.content)
    for partition, time in ingestion_times.items():
        owned[partition].position = replace(owned[partition].position, ingestion_time=time)
    return batch, checkpoint
