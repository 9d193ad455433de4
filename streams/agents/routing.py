"""Decides what becomes of each entry: it is learned here, forwarded, dropped or set aside."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from trodden.models.recommend.event import Event
from trodden.models.times import NEVER
from trodden.streams.agents.forwarding import forward, is_forwarded_again, mapped_headers
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import Content, Entry, PassedOver
from trodden.streams.schemas.events import EventRecord, ReplayEnd, milliseconds_now
from trodden.streams.schemas.outputs import DeadLetter
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.mappings import SourcePartition
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import (
    DEAD_LETTERS,
    MAPPED,
    Partition,
    Topic,
    home_partition,
    share_of,
)
from trodden.streams.store.mapped import FORWARDED, NOT_UNDERSTOOD, counter_name
from trodden.streams.store.redis.checkpoint import Checkpoint, PartitionCheckpoint, Position


@dataclass
class Batch:
    """What this worker has to learn from some entries of one topic."""

    topic: Topic
    share: float  # of the topic's visitors, that this worker has
    events: list[Event] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # of those events
    homes: dict[str, int] = field(default_factory=dict)  # each visitor's partition
    others: list[Content] = field(default_factory=list)  # such as changes to the catalogue
    # Of each partition's earliest event from a mapped topic, its ingestion time and when it came.
    earliest: dict[Partition, tuple[int, int]] = field(default_factory=dict)


def route(
    topic: Topic,
    entries: Iterable[tuple[Partition, Entry]],
    positions: Mapping[Partition, Position],
    homes: int,
    erasures: Erasures,
    future_dated: FutureDatedEvents,
) -> tuple[Batch, Checkpoint]:
    """Return what is to be learned, and a checkpoint that accounts for all other entries.

    `positions` are those of the topic's partitions that this worker owns. The site has `homes`.
    """
    highest = {partition: dict(it.forwarded) for partition, it in positions.items()}
    owned = {
        partition: PartitionCheckpoint(replace(it, forwarded=highest[partition]))
        for partition, it in positions.items()
    }
    batch = Batch(topic, share_of(positions, homes))
    checkpoint = Checkpoint(owned, future_dated=future_dated.new)
    owned_homes, ingestion_times = {partition.number for partition in owned}, {}
    for partition, entry in entries:
        if (event := entry.event) is not None:
            ingestion_times[partition] = event.ingestion_time
            if entry.record.headers and is_forwarded_again(entry.record, highest[partition]):
                continue
            if entry.arrival and entry.arrival < batch.earliest.get(partition, (NEVER, 0))[0]:
                batch.earliest[partition] = entry.arrival, entry.record.timestamp
            if erasures.covers(event):
                checkpoint.counts["erased"] += 1
            elif (home := home_partition(event.visitor_id, homes)) not in owned_homes:
                forward(entry.record, event.visitor_id, home, partition, owned[partition])
            elif future_dated.repeats(entry):
                checkpoint.counts[f"{topic}:repeat"] += 1
            else:
                batch.homes[event.visitor_id] = home
                batch.entries.append(entry)
                batch.events.append(event)
        elif isinstance(entry.content, ReplayEnd):
            ingestion_times[partition] = NEVER  # at which every session times out
        elif isinstance(entry.content, DeadLetter):
            owned[partition].batches[DEAD_LETTERS].append((None, encode(entry.content), ()))
            checkpoint.counts["dead_letters"] += 1
        else:
            batch.others.append(entry.content)
    for partition, time in ingestion_times.items():
        owned[partition].position = replace(owned[partition].position, ingestion_time=time)
    return batch, checkpoint


def route_mapped(
    entries: Iterable[tuple[SourcePartition, Entry]],
    checkpoint: Checkpoint,
    homes: int,
    erasures: Erasures,
) -> None:
    """Account for entries of the site's own topics. Each event is forwarded in Trodden's form.

    So its home can be rebuilt whatever has since become of the topic, the mapping or the catalogue.
    """
    owned, outcomes = checkpoint.partitions[MAPPED], Counter[tuple[str, str]]()
    read, destinations = owned.position.mapped, [Partition(Topic.EVENTS, it) for it in range(homes)]
    sent, now, any_erased = dict(read.sent), milliseconds_now(), bool(erasures)
    for partition, entry in entries:
        content, outcome = entry.content, FORWARDED
        if isinstance(content, EventRecord):
            who, offset = content.visitor_id, entry.record.offset
            if any_erased and who in erasures and erasures.covers(content.to_event(entry.arrival)):
                checkpoint.counts["erased"] += 1
            else:
                origin = read.sender(partition.origin, entry.part)
                headers = mapped_headers(origin, offset, entry.arrival, now)
                home = home_partition(who, homes)
                owned.batches[destinations[home]].append((who.encode(), encode(content), headers))
                sent[home] = origin, offset
        elif isinstance(content, PassedOver):
            outcome = content.what
        else:
            owned.batches[DEAD_LETTERS].append((None, encode(content), ()))
            checkpoint.counts["dead_letters"] += 1
            outcome = NOT_UNDERSTOOD
        outcomes[partition.topic, outcome] += 1
    checkpoint.counts.update({counter_name(*it): number for it, number in outcomes.items()})
    owned.position = replace(owned.position, mapped=replace(read, sent=sent))
