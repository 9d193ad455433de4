"""Checks the promise from the topics and Redis alone.

Of Trodden it takes only record layouts and no code: it reads, decodes and counts for itself.
"""

import asyncio
import threading
import time
from collections import Counter, defaultdict

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from redis import Redis, RedisError
from xxhash import xxh3_64_intdigest

from trodden.models.recommend.retrieval.neighbours import TRANSITION
from trodden.models.recommend.visitor.record import REMEMBERED, SPAN, VISITOR


class _View(msgspec.Struct, gc=False):
    id: str
    visitor_id: str
    item_id: str
    timestamp: float | str


class _Slate(msgspec.Struct, gc=False):
    slate_id: str
    visitor_id: str
    item_id: str


class _Delta(msgspec.Struct):
    transitions: bytes


def _key(item_id):
    unsigned = xxh3_64_intdigest(item_id.encode()) ^ xxh3_64_intdigest(b"")
    return unsigned - (unsigned >> 63 << 64)


def _viewed(state):
    """A visitor's number of views, and the low bits of their items' keys."""
    [head] = np.frombuffer(
        (state or b"").ljust(VISITOR.itemsize, b"\0")[: VISITOR.itemsize], VISITOR
    )
    start = VISITOR.fields["spans" if head["active"] else "history"][1]
    start += SPAN.itemsize * int(head["spans_held"])
    memory = np.frombuffer(state, REMEMBERED, head["memory_held"], start) if state else []
    return int(head["views"]), {int(it["item"]) for it in memory}


class Verifier:
    """It watches the deltas from the start, since snapshots trim them."""

    def __init__(self, site):
        self._kafka, self._name, self._redis = site.kafka, site.name, Redis.from_url(site.redis)
        self._views = {}  # by id: topic, visitor and item
        self._unusable = set()  # topic, partition and offset
        self._deltas = {}  # by id: the one before it, and the items that it counts a view of
        self._read_to, self._watching = {}, True
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def close(self):
        self._watching = False
        self._watcher.join()
        self._redis.close()

    def _watch(self):
        last = "0-0"
        while self._watching:
            try:
                last = self._note_deltas(last)
                time.sleep(0.1)
            except RedisError:
                time.sleep(0.2)

    def _note_deltas(self, last):
        for delta_id, fields in self._redis.xrange(f"{self._name}:lessons", f"({last}"):
            delta, last = msgspec.msgpack.decode(fields[b"delta"], type=_Delta), delta_id.decode()
            items = np.frombuffer(delta.transitions, TRANSITION)["item"].copy()
            self._deltas[last] = fields[b"after"].decode(), items
        return last

    def _read(self, topic, take, read_to):
        """Hand over every committed record past these offsets, and move them on."""

        async def read():
            options = {"isolation_level": "read_committed", "max_partition_fetch_bytes": 4 << 20}
            name, servers = f"{self._name}.{topic}", self._kafka.split(",")
            async with AIOKafkaConsumer(name, bootstrap_servers=servers, **options) as consumer:
                partitions = [
                    TopicPartition(name, it) for it in consumer.partitions_for_topic(name)
                ]
                for partition, start in (await consumer.beginning_offsets(partitions)).items():
                    consumer.seek(partition, max(start, read_to.get(partition, 0)))
                ends = await consumer.end_offsets(partitions)
                while any([await consumer.position(it) < ends[it] for it in partitions]):
                    for partition, records in (await consumer.getmany(timeout_ms=200)).items():
                        for record in records:
                            take(record)
                        read_to[partition] = records[-1].offset + 1

        asyncio.run(read())

    def read_inputs(self, topics=("events", "replay"), *, remade_next=False):
        """Call this before records are deleted."""
        decode = msgspec.json.Decoder(_View).decode
        for topic in topics:

            def take(record, topic=topic):
                try:
                    view = decode(record.value or b"")
                    self._views[view.id] = topic, view.visitor_id, view.item_id
                except (ValueError, RecursionError):
                    if b"replay_end" not in (record.value or b""):
                        self._unusable.add((record.topic, record.partition, record.offset))

            self._read(topic, take, self._read_to.setdefault(topic, {}))
            if remade_next:
                del self._read_to[topic]

    def verdict(self, accepted):
        """How many events there were, and a count of each kind of broken promise."""
        self.read_inputs()
        found = Counter({"accepted but in no topic": len(accepted - self._views.keys())})
        for check in self._visitors, self._model, self._slates, self._dead_letters:
            found.update(check())
        counts = self._redis.hmget(f"{self._name}:counts", "events:applied", "replay:applied")
        found["miscounted"] = abs(sum(int(it or 0) for it in counts) - len(self._views))
        return len(self._views), found

    def _visitors(self):
        due, found, keys = defaultdict(list), Counter(), {}
        for topic, visitor_id, item_id in self._views.values():
            key = keys.get(item_id) or keys.setdefault(item_id, _key(item_id))
            due[f"{self._name}:visitor:{topic}:{visitor_id}".encode()].append(key)
        names = list(due.keys() | self._redis.scan_iter(f"{self._name}:visitor:*", 10_000))
        for start in range(0, len(names), 5000):
            some = names[start : start + 5000]
            for name, (views, history) in zip(
                some, map(_viewed, self._redis.mget(some)), strict=True
            ):
                found["lost to a visitor"] += max(0, len(due[name]) - views)
                found["twice in a visitor"] += max(0, views - len(due[name]))
                if views == len(due[name]):
                    found["wrong history"] += history != {it & 0xFFFFFFFF for it in due[name]}
        return found

    def _chain(self):
        """The deltas that make up the model, from the last back to the first."""
        self._note_deltas("0-0")
        delta_id, chain = self._redis.get(f"{self._name}:head").decode(), {}
        while delta_id != "0-0":
            after, chain[delta_id] = self._deltas[delta_id]
            delta_id = after
        return chain

    def _model(self):
        viewed = Counter(item_id for _, _, item_id in self._views.values())
        due = Counter({_key(item_id): views for item_id, views in viewed.items()})
        items, views = np.unique(np.concatenate([*self._chain().values()]), return_counts=True)
        counted = Counter(dict(zip(items.tolist(), views.tolist(), strict=True)))
        return {
            "lost to the model": (due - counted).total(),
            "twice in the model": (counted - due).total(),
        }

    def _slates(self):
        decode, contents, found = msgspec.json.Decoder(_Slate).decode, {}, Counter()
        self.resent = 0

        def take(record):
            slate, content = decode(record.value), xxh3_64_intdigest(record.value)
            if slate.slate_id in contents:
                self.resent += 1
                found["slate changed"] += contents[slate.slate_id] != content
            elif self._views.get(slate.slate_id, ())[1:] != (slate.visitor_id, slate.item_id):
                found["slate of no event"] += 1
            contents[slate.slate_id] = content

        self._read("recommendations", take, {})
        found["no slate"] = len(self._views.keys() - contents.keys())
        return found

    def _dead_letters(self):
        letters = set()

        def take(record):
            letter = msgspec.json.decode(record.value)
            letters.add((letter["topic"], letter["partition"], letter["offset"]))

        self._read("dead-letters", take, {})
        return {"no dead letter": len(self._unusable - letters)}
