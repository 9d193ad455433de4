"""What an agent and its consumer tell each other: where to fetch from, and what a fetch brought."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiokafka import ConsumerRecord, TopicPartition

from trodden.streams.config.site import Site
from trodden.streams.store.kafka.topics import INPUTS, Partition

TICK = 0.25  # seconds after which a fetch is delivered even if it is empty


class PartitionFetch(NamedTuple):
    """What a fetch brought for one partition."""

    records: list[ConsumerRecord]
    position: int  # the next offset to be fetched; gaps can put it past the last record
    behind: bool  # Kafka has more, or has not said yet


@dataclass(eq=False)
class FetchPlan:
    """What the agent wants. A new plan makes the consumer seek, and numbers fetches from 1."""

    assignment: Any
    starts: Mapping[Partition, int]
    paused: frozenset[Partition] = frozenset()
    applied: Mapping[Partition, int] = field(default_factory=dict)


class Fetch(NamedTuple):
    assignment: Any  # another object after every rebalance
    partitions: list[Partition]
    plan: FetchPlan | None  # None while the agent has given none for this assignment
    number: int  # Faust drops queued events in a rebalance, which shows as a gap
    by_partition: dict[Partition, PartitionFetch]

    def is_stale(self) -> bool:
        return not self.assignment.active


@dataclass
class FetchControl:
    """Shared by the agent, which sets the plan, and Faust's consumer thread."""

    site: Site
    plan: FetchPlan | None = None

    def owns(self, partition: Partition) -> bool:
        return bool(self.plan and self.plan.assignment.active and partition in self.plan.starts)

    def partition(self, assigned: TopicPartition) -> Partition:
        topic = next(topic for topic in INPUTS if topic.of(self.site) == assigned.topic)
        return Partition(topic, assigned.partition)
