"""No record stops a worker, however close it comes to being a proper one."""

import base64
import json

import msgspec
import numpy as np
from aiokafka import ConsumerRecord
from hypothesis import given
from hypothesis import strategies as st

from tests.streams.agents.fetched import ARRIVAL
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.model import Model
from trodden.models.times import NEVER
from trodden.streams.agents.cataloguing import catalogue_delta
from trodden.streams.agents.future_dated import FutureDatedEvents
from trodden.streams.agents.intake import decode_records
from trodden.streams.agents.learning import add_state, counts_of, learn, output_of, visitors_needed
from trodden.streams.agents.routing import route
from trodden.streams.config.holdout import Holdout
from trodden.streams.config.settings import Learning
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.topics import CATALOG, Partition, Topic, partitions_of
from trodden.streams.store.redis.checkpoint import Position

NAMES = st.sampled_from(["a", "b", "c", "\0", " > ", "é|😀", "x" * 1024])
TEXTS = NAMES | st.just("")
NUMBERS = st.sampled_from([0, 1, 7, 10**12, 1e-320, 1e308, -1e308, 2**63])
COUNTS = st.sampled_from([0, 1, 7, 10**12])
TIMES = st.sampled_from(
    [0, 1, ARRIVAL, 2.5e20, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]
)
KINDS = "session_end purchase refund cart impression login erase query accept reject modify leave"
KINDS += " add_to_cart"

ITEMS = st.fixed_dictionaries(
    {"item_id": NAMES},
    optional={
        "title": TEXTS,
        "categories": TEXTS,
        "page_of": TEXTS,
        "attributes": st.dictionaries(TEXTS, TEXTS),
        "filing": st.fixed_dictionaries(
            {
                "concepts": st.dictionaries(TEXTS, st.sampled_from([0, 1e-320, 1e-30, 1])),
                "elementary": st.lists(TEXTS, max_size=3),
                "terms": st.binary(max_size=20).map(lambda it: base64.b64encode(it).decode()),
                "page_of": TEXTS,
            }
        ),
    },
)
SERVED = st.fixed_dictionaries(
    {
        "items": st.lists(st.fixed_dictionaries({"item_id": NAMES, "score": NUMBERS}), max_size=5),
        "explored": st.booleans(),
        "probability": NUMBERS,
    }
)
EVENTS = st.fixed_dictionaries(
    {
        "type": st.just("view") | st.sampled_from(KINDS.split()),
        "id": st.uuids().map(str),
        "timestamp": TIMES,
        "count": COUNTS,
        "expected": COUNTS | st.just(1e-320),
        "action": st.sampled_from(["suggest", "execute"]),
        **dict.fromkeys(["visitor_id", "item_id", "anonymous_id", "slate_id"], NAMES),
    },
    optional={
        "served": SERVED,
        "session_id": TEXTS,
        "order_id": TEXTS,
        **dict.fromkeys(["price", "value"], st.sampled_from([0, 7, 10**11, 1e-320])),
    },
)
CATALOGUE = st.lists(
    ITEMS.map(lambda item: (item["item_id"].encode(), item))
    | st.tuples(st.sampled_from([None, b"", b"\xff", b"a", b"!blocked:"]), st.none() | ITEMS),
    max_size=6,
)


def routed(partition, keyed):
    values = (value and json.dumps(value).encode() for _, value in keyed)
    records = [
        ConsumerRecord("topic", 0, offset, ARRIVAL, 1, keyed[offset][0], value, None, 0, 0, ())
        for offset, value in enumerate(values)
    ]
    entries = [(partition, it) for it in decode_records(partition.topic, records)]
    positions = dict.fromkeys(partitions_of(Site("", "", ""), partition.topic), Position())
    return route(partition.topic, entries, positions, 8, Erasures(), FutureDatedEvents())


@given(CATALOGUE, st.lists(EVENTS, min_size=8, max_size=20), st.sampled_from(["events", "replay"]))
def test_odd_records_are_learned_or_set_aside(catalogue, events, topic):
    model = Model()
    model.apply(catalogue_delta(routed(CATALOG, catalogue)[0].others, OntologyConfig()))
    batch, checkpoint = routed(Partition(Topic(topic), 0), [(None, event) for event in events])
    watermarks = dict.fromkeys(checkpoint.partitions, NEVER)
    learning = Learning(holdout=Holdout(0.5))
    result = learn(model, batch, dict.fromkeys(visitors_needed(batch)), watermarks, learning)
    add_state(checkpoint, batch, result, watermarks)
    checkpoint.counts.update(counts_of(batch, result, learning.holdout))

    statuses = [f"{topic}:{status}" for status in ("applied", "repeat", "late", "impossible")]
    assert sum(checkpoint.counts[it] for it in [*statuses, "dead_letters"]) == len(events)
    delta = msgspec.msgpack.decode(msgspec.msgpack.encode(checkpoint.delta), type=ModelDelta)
    # A NaN that reaches a weight becomes the least integer.
    assert np.abs(np.frombuffer(delta.weights.amounts, "<i4").astype(float)).max(initial=0) < 2**30
    output = output_of(model, batch, result).values()
    assert not any(b'"score":null' in value for records in output for _, value, _ in records)
