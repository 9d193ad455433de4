"""Names and creates a site's Kafka topics, and says which partition is a visitor's home."""

import time
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import TopicAlreadyExistsError
from kafka.partitioner import murmur2

from models.errors import ServiceError
from streams.events import Source, milliseconds_now
from streams.settings import Site
from streams.store.access import administering

PARTITIONS = 8  # part of the stored format: it decides where each visitor lives


class Topic(StrEnum):
    EVENTS = "events"
    REPLAY = "replay"
    CATALOG = "catalog"
    RECOMMENDATIONS = "recommendations"
    DEAD_LETTERS = "dead-letters"
    SNAPSHOTS = "snapshots"
    SEARCHES = "searches"
    POLICIES = "policies"
    ERASURES = "erasures"
    ALARMS = "alarms"

    def of(self, site: Site) -> str:
        return f"{site.name}.{self}"


INPUTS = Topic.CATALOG, Topic.EVENTS, Topic.REPLAY  # in the order that workers attend to them
SOURCES: dict[Topic, Source] = {Topic.EVENTS: "live", Topic.REPLAY: "replay"}

# The broker's own time is the arrival time of a live event, and keeps retention from deleting
# history that a producer stamped with the time when it happened.
_STAMPED = {"message.timestamp.type": "LogAppendTime"}
# A quiet site needs its old search sessions for as long as it has few new ones.
_BY_SIZE = {"retention.ms": "-1", "retention.bytes": str(256 << 20), "segment.bytes": str(64 << 20)}
_LAYOUT = {
    Topic.EVENTS: (PARTITIONS, _STAMPED),
    Topic.REPLAY: (PARTITIONS, _STAMPED),
    Topic.CATALOG: (1, {"cleanup.policy": "compact"}),
    Topic.RECOMMENDATIONS: (PARTITIONS, {}),
    Topic.DEAD_LETTERS: (1, {}),
    Topic.SEARCHES: (2, _BY_SIZE),
    Topic.POLICIES: (1, {"cleanup.policy": "compact"}),
    Topic.ERASURES: (1, {"cleanup.policy": "compact"}),
    Topic.ALARMS: (1, {"cleanup.policy": "compact"}),
    Topic.SNAPSHOTS: (1, {"retention.ms": "-1", "retention.bytes": "-1", "segment.ms": "3600000"}),
}


class Lane(NamedTuple):
    """One partition of one of a site's topics."""

    topic: Topic
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


CATALOG = Lane(Topic.CATALOG, 0)
LOAD_PACE = 1000  # records of the catalogue a second, which make a load


def lanes_of(*topics: Topic) -> list[Lane]:
    return [Lane(topic, number) for topic in topics for number in range(_LAYOUT[topic][0])]


@lru_cache(maxsize=1 << 16)
def home_partition(visitor_id: str) -> int:
    """Where Kafka's default partitioner sends a record that is keyed by this id."""
    return int((murmur2(visitor_id.encode()) & 0x7FFFFFFF) % PARTITIONS)


def share_of(lanes: Iterable[Lane]) -> float:
    """The part of a topic's visitors whose home is among these lanes, or else one lane's."""
    return max(1, sum(lane.partition < PARTITIONS for lane in lanes)) / PARTITIONS


class Survey(NamedTuple):
    """The input topics as they were at one time, with any partitions that have been added."""

    time: int  # epoch milliseconds
    topic_ids: dict[Topic, str]
    starts: dict[Lane, int]  # what came before has gone to retention
    ends: dict[Lane, int]  # short of any open transaction


def ensure_topics(site: Site) -> dict[Topic, str]:
    """Create the topics that are missing. Return each one's id, which changes if it is remade."""
    with administering(site) as admin:
        return _ensure(admin, site)[0]


def survey(site: Site) -> Survey:
    """This too creates the topics that are missing."""
    now = milliseconds_now()
    with administering(site) as admin:
        topic_ids, sizes = _ensure(admin, site)
        lanes = [Lane(topic, number) for topic in INPUTS for number in range(sizes[topic])]
        starts, ends = (
            _offsets(admin, site, lanes, which, IsolationLevel.READ_COMMITTED)
            for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
    return Survey(now, topic_ids, starts, ends)


def _ensure(admin: KafkaAdminClient, site: Site) -> tuple[dict[Topic, str], dict[Topic, int]]:
    present = admin.list_topics()
    for topic in Topic:
        if topic.of(site) not in present:
            _create(admin, topic.of(site), *_LAYOUT[topic])
    for _ in range(100):  # a broker may not know yet of a topic that another role has just made
        found = {it["name"]: it for it in admin.describe_topics([it.of(site) for it in Topic])}
        sizes = {topic: len(found[topic.of(site)]["partitions"]) for topic in Topic}
        if all(sizes.values()):
            break
        time.sleep(0.1)
    for topic, (needed, _) in _LAYOUT.items():
        if sizes[topic] < needed:
            raise ServiceError(f"The topic {topic.of(site)} needs {needed} partitions. Add some.")
    return {topic: str(found[topic.of(site)]["topic_id"]) for topic in Topic}, sizes


def _create(admin: KafkaAdminClient, name: str, partitions: int, configs: dict[str, str]) -> None:
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    layout = {
        "num_partitions": partitions,
        "replication_factor": replicas,
        "configs": configs | {"min.insync.replicas": str(max(1, replicas - 1))},
    }
    with suppress(TopicAlreadyExistsError):  # another role got there first
        admin.create_topics({name: layout}, wait_for_metadata=True)


def end_offsets(site: Site, lanes: Iterable[Lane]) -> dict[Lane, int]:
    with administering(site) as admin:
        return _offsets(admin, site, lanes, OffsetSpec.LATEST, IsolationLevel.READ_UNCOMMITTED)


def _offsets(
    admin: KafkaAdminClient, site: Site, lanes: Iterable[Lane], which: int, isolation: int
) -> dict[Lane, int]:
    named = {lane: TopicPartition(lane.topic.of(site), lane.partition) for lane in lanes}
    found = admin.list_partition_offsets(dict.fromkeys(named.values(), which), isolation)
    return {lane: found[partition].offset for lane, partition in named.items()}


def delete_before(site: Site, lane: Lane, offset: int) -> None:
    with administering(site) as admin:
        admin.delete_records({TopicPartition(lane.topic.of(site), lane.partition): offset})
