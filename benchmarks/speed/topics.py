"""A worker's CPU time for a view from each kind of a site's own topic, beside one from `events`."""

import asyncio
import json
import time
from itertools import islice
from uuid import uuid4

from aiokafka import AIOKafkaProducer

from benchmarks.speed.figures import Figure
from benchmarks.speed.loads import views_in
from benchmarks.speed.service import cpu_seconds
from trodden.streams.admin.mapping import add_topic
from trodden.streams.files.formats.records.snowplow import FIELDS
from trodden.streams.schemas.events import milliseconds_now, moment
from trodden.streams.schemas.mappings import TopicMapping
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.kafka.topics import Topic, home_partition

SMALL, LARGE = 2000, 20_000  # views in a backlog
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0"


def own(who, item, at):
    view = {"id": str(uuid4()), "type": "view", "visitor_id": who, "item_id": item}
    return json.dumps(view | {"timestamp": at})


def plain(who, item, at):
    return json.dumps({"user_id": who, "product_id": item, "event": "product_view", "time": at})


def segment(who, item, at):
    url = f"https://shop.example/p/{item}"
    page = {"url": url, "path": f"/p/{item}", "title": item, "referrer": "", "search": ""}
    library = {"name": "analytics.js", "version": "next-1.64.0"}
    call = {"type": "track", "event": "Product Viewed", "anonymousId": who, "userId": None}
    call |= {"messageId": str(uuid4()), "timestamp": at, "sentAt": at, "receivedAt": at}
    call["properties"] = {"product_id": item, "name": item, "price": 9.5, "currency": "EUR"}
    call["context"] = {"page": page, "library": library, "userAgent": AGENT, "locale": "en-GB"}
    return json.dumps(call)


def snowplow(who, item, at):
    fields = {"event": "page_view", "event_name": "page_view", "event_id": str(uuid4())}
    fields |= dict.fromkeys(["collector_tstamp", "derived_tstamp"], at[:23].replace("T", " "))
    fields |= {"domain_userid": who, "page_url": f"https://shop.example/p/{item}"}
    fields |= {"useragent": AGENT, "platform": "web", "v_tracker": "js-3.24.0"}
    return "\t".join(fields.get(it, "") for it in FIELDS)


FORMS = {"JSON": plain, "Segment": segment, "Snowplow": snowplow}


def measure(bench):
    service, views = bench.shared_service(), list(islice(views_in(bench.log), bench.scaled(LARGE)))
    site = service.site
    sources = {f"{site.name}-{name}": form for name, form in FORMS.items()}
    with administering(site) as admin:
        layout = {"num_partitions": site.partitions, "replication_factor": 1}
        admin.create_topics(dict.fromkeys(sources, layout))
        admin.wait_for_topics([*sources])
    for topic in sources:
        asyncio.run(add_topic(site, topic, TopicMapping(pattern="/p/(.+)"), from_now=False))
    for topic, form in sources.items():  # until the worker reads them all
        _cost(service, topic, form, views[:100])
    for some in views[: bench.scaled(SMALL)], views:
        usual = _cost(service, Topic.EVENTS.of(site), own, some)
        for name, source in zip(FORMS, sources.items(), strict=True):
            what = f"{len(some):,} views in a topic of {name}, worker's CPU µs each; in `events`"
            yield Figure(what, _cost(service, *source, some), usual)


def _cost(service, topic, form, views):
    service.settle()
    processed, before = service.processed(), cpu_seconds(service.pids["worker"])
    asyncio.run(_send(service.site, topic, form, views))
    service.wait_until_processed(processed + len(views))
    time.sleep(0.3)  # for the last slates to be sent
    return 1e6 * (cpu_seconds(service.pids["worker"]) - before) / len(views)


async def _send(site, topic, form, views):
    """Each batch is filled at once, so that the worker has a backlog to learn."""
    async with AIOKafkaProducer(bootstrap_servers=site.kafka, max_batch_size=1 << 19) as producer:
        start, by_partition = milliseconds_now() - len(views), [[] for _ in range(site.partitions)]
        for at, view in enumerate(views, start):
            who = f"{start}-{view.visitor_id}"
            value = form(who, view.item_id, moment(at).isoformat(timespec="milliseconds"))
            by_partition[home_partition(who, site.partitions)].append(value.encode())
        batches = []
        for number, values in enumerate(by_partition):
            batches.append((0, number, batch := producer.create_batch()))
            for at, value in enumerate(values):
                while batch.append(timestamp=None, key=None, value=value) is None:
                    batches.append((at, number, batch := producer.create_batch()))
        for _, number, batch in sorted(batches, key=lambda it: it[:2]):
            await producer.send_batch(batch, topic, partition=number)
