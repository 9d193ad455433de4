"""Checks the promise from the topics and Redis alone.

Of Trodden it takes only record layouts and no code: it reads, decodes and counts for itself.
"""

import asyncio
from collections import Counter, defaultdict
from decimal import Decimal
from functools import cache

import msgspec
import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from xxhash import xxh3_64_intdigest

from tests.streams.faults import segment
from tests.streams.faults.deltas import Deltas
from tests.streams.faults.money import Books, Line, differences, figures_in, left_in
from trodden.models.recommend.visitor.record import REMEMBERED, SPAN, VISITOR


class _Event(msgspec.Struct, gc=False):
    id: str
    visitor_id: str
    timestamp: float | str
    type: str = "view"
    item_id: str = ""
    items: tuple[Line, ...] = ()
    value: Decimal | None = None
    currency: str = ""


class _Slate(msgspec.Struct, gc=False):
    slate_id: str
    visitor_id: str
    item_id: str


@cache
def _key(item_id):
    unsigned = xxh3_64_intdigest(item_id.encode()) ^ xxh3_64_intdigest(b"")
    return unsigned - (unsigned >> 63 << 64)


def _stored(state):
    """A visitor's number of views, the low bits of their items' keys, and their ledger."""
    [head] = np.frombuffer(
        (state or b"").ljust(VISITOR.itemsize, b"\0")[: VISITOR.itemsize], VISITOR
    )
    start, session_end = VISITOR.fields["history"][1], VISITOR.fields["spans"][1]
    # An open session is stored as a mask for each 32 words, and then the words that are not 0.
    for _ in range(start, session_end, 32 * 4) if head["active"] else ():
        start += 4 + 4 * int.from_bytes(state[start : start + 4], "little").bit_count()
    start += SPAN.itemsize * int(head["spans_held"])
    memory = np.frombuffer(state, REMEMBERED, head["memory_held"], start) if state else []
    ledger = state[-int(head["ledger_bytes"]) :] if head["ledger_bytes"] else b""
    return int(head["views"]), {int(it["item"]) for it in memory}, ledger


class Verifier:
    def __init__(self, site, redis):
        self._kafka, self._name, self._redis = site.kafka, site.name, redis
        self._mapped = segment.topic_of(site)
        self._views = {}  # by id: topic, visitor and item
        self.books = Books()
        self._unusable = set()  # topic, partition and offset
        self.deltas, self._read_to = Deltas(site.name, redis), {}

    def close(self):
        self.deltas.close()
        self._redis.close()

    def _read(self, name, take, read_to):
        """Hand over every committed record past these offsets, and move them on."""

        async def read():
            options = {"isolation_level": "read_committed", "max_partition_fetch_bytes": 4 << 20}
            servers = self._kafka.split(",")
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
        decode = msgspec.json.Decoder(_Event).decode
        for topic in topics:

            def take(record, topic=topic):
                try:
                    event = decode(record.value or b"")
                    if not event.visitor_id.isdigit():  # or it is Trodden's copy of a mapped one
                        self._note(topic, event)
                except (ValueError, RecursionError):
                    if b"replay_end" not in (record.value or b""):
                        self._unusable.add((record.topic, record.partition, record.offset))

            self._read(f"{self._name}.{topic}", take, self._read_to.setdefault(topic, {}))
            if remade_next:
                del self._read_to[topic]

    def _read_mapped(self):
        def take(record):
            self._note("events", msgspec.convert(segment.event_in(record), _Event))

        self._read(self._mapped, take, self._read_to.setdefault(self._mapped, {}))

    def _note(self, topic, event):
        if event.type == "view":
            self._views[event.id] = topic, event.visitor_id, event.item_id
        else:
            self.books.events[event.id] = topic, event

    def verdict(self, accepted):
        """How many events there were, and a count of each kind of broken promise."""
        self.read_inputs()
        self._read_mapped()
        events = self._views.keys() | self.books.events.keys()
        found = Counter({"accepted but in no topic": len(accepted - events)})
        for check in self._visitors, self._model, self._money, self._slates, self._dead_letters:
            found.update(check())
        counts = self._redis.hmget(f"{self._name}:counts", "events:applied", "replay:applied")
        found["miscounted"] = abs(sum(int(it or 0) for it in counts) - len(events))
        return len(events), found

    def _visitors(self):
        def named(topic, visitor_id):
            return f"{self._name}:visitor:{topic}:{visitor_id}".encode()

        due, found = defaultdict(list), Counter()
        for topic, visitor_id, item_id in self._views.values():
            due[named(topic, visitor_id)].append(_key(item_id))
        left = {named(*buyer): [amount] for buyer, amount in self.books.due()[1].items()}
        bought = {  # an order can arrive although Kafka refused its buyer's views
            named(*buyer): [_key(line.item_id) for line in purchase.items]
            for buyer, (purchase, _) in self.books.orders().items()
        }
        names = [*{*due, *left, *self._redis.scan_iter(f"{self._name}:visitor:*", 10_000)}]
        for start in range(0, len(names), 5000):
            some = names[start : start + 5000]
            for name, state in zip(some, self._redis.mget(some), strict=True):
                views, history, ledger = _stored(state)
                found["lost to a visitor"] += max(0, len(due[name]) - views)
                found["twice in a visitor"] += max(0, views - len(due[name]))
                found["wrong ledger"] += left_in(ledger) != left.get(name, [])
                if views == len(due[name]):
                    keys = due[name] + bought.get(name, [])
                    found["wrong history"] += history != {it & 0xFFFFFFFF for it in keys}
        return found

    def _model(self):
        history = self.deltas.history()
        viewed, bought = [it.viewed for it in history], [it.bought for it in history]
        self.undone = sum(map(len, viewed + bought)) - self.deltas.learned_at(self.deltas.head())
        views, found = [item_id for _, _, item_id in self._views.values()], {}
        self.ticks = -self.undone  # what a replica should have counted
        for what, item_ids, keys in ("", views, viewed), ("lines ", self.books.bought(), bought):
            due, counted = Counter(map(_key, item_ids)), Counter(np.concatenate(keys).tolist())
            found[f"{what}lost to the model"] = (due - counted).total()
            found[f"{what}twice in the model"] = (counted - due).total()
            self.ticks += len(item_ids)
        return found

    def _money(self):
        counted = figures_in(self._redis.hgetall(f"{self._name}:counts"))
        return differences(self.books.due()[0], counted)

    def _slates(self):
        decode, contents, found = msgspec.json.Decoder(_Slate).decode, {}, Counter()
        self.resent = 0
        # Trodden makes up their ids. No visitor views an item twice.
        without_id = {view[1:]: place for place, view in self._views.items() if "@" in place}

        def take(record):
            slate, content = decode(record.value), xxh3_64_intdigest(record.value)
            slate.slate_id = without_id.get((slate.visitor_id, slate.item_id), slate.slate_id)
            if slate.slate_id in contents:
                self.resent += 1
                found["slate changed"] += contents[slate.slate_id] != content
            elif self._views.get(slate.slate_id, ())[1:] != (slate.visitor_id, slate.item_id):
                found["slate of no event"] += 1
            contents[slate.slate_id] = content

        self._read(f"{self._name}.recommendations", take, {})
        found["no slate"] = len(self._views.keys() - contents.keys())
        return found

    def _dead_letters(self):
        letters = set()

        def take(record):
            letter = msgspec.json.decode(record.value)
            letters.add((letter["topic"], letter["partition"], letter["offset"]))

        self._read(f"{self._name}.dead-letters", take, {})
        return {"no dead letter": len(self._unusable - letters)}
