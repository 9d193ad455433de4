"""Samples one of the site's own topics, and has the workers start or stop reading it."""

import asyncio
import re
import time
from collections.abc import Mapping

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError
from msgspec.structs import replace

from trodden.models.errors import InputError
from trodden.streams.config.settings import Learning
from trodden.streams.config.site import Site
from trodden.streams.files.messages.events import UNNAMED_PAGES, MessageReader
from trodden.streams.files.messages.items import ItemNames
from trodden.streams.files.messages.sampling import Sample, sample_of
from trodden.streams.files.messages.visitors import key_fingerprint
from trodden.streams.schemas.items import parse_record
from trodden.streams.schemas.mappings import TopicMapping
from trodden.streams.store.kafka.clients import unusable
from trodden.streams.store.kafka.consumer import new_consumer, read_to_end
from trodden.streams.store.kafka.mappings import (
    OffsetRange,
    SourcePartition,
    denied,
    describe_sources,
    read_mappings,
    write_mapping,
)
from trodden.streams.store.kafka.topics import CATALOG, Topic, ensure_topics
from trodden.streams.store.mapped import learned_offsets
from trodden.streams.store.redis.database import connected

SAMPLED = 1000  # of a topic's newest records

# A sample may well have no order and no login, but a field chosen for one of these must be in it.
_OF_EVERY_EVENT = {"timestamp", "visitor_id", "session_id", "id", "type"}
_TIMEOUT = 30  # seconds

_Offsets = Mapping[SourcePartition, OffsetRange]


async def sample_topic(
    site: Site, name: str, mapping: TopicMapping, learning: Learning
) -> tuple[Sample, TopicMapping]:
    """The mapping comes back with what the sample says of pages."""
    names, offsets = ItemNames(), await _offsets_of(site, name)
    await asyncio.to_thread(ensure_topics, site)
    async for records in read_to_end(site, {CATALOG: 0}):
        names.apply(parse_record(it.key, it.value) for it in records)
    messages = await _newest(site, offsets)
    sample = sample_of(MessageReader(mapping, names, learning), messages)
    if sample.passed_over[UNNAMED_PAGES] and not sample.naming_items:  # as in a log of pages
        mapping = replace(mapping, pages_are_items=True)
        sample = sample_of(MessageReader(mapping, names, learning), messages)
    return sample, mapping


def require_readable(name: str, mapping: TopicMapping, sample: Sample) -> None:
    """Workers would go past the records that they cannot use, and never come back to them."""
    fields = f"Their fields include {', '.join(sample.fields)}."
    if 2 * sample.not_understood.total() > sample.records:
        [(reason, _)] = sample.not_understood.most_common(1)
        advice = ""
        if lacking := re.fullmatch(r"it has no (\w+)", reason):
            otherwise = ", or url=FIELD for a page's address" * (lacking[1] == "item_id")
            advice = f" Add --column {lacking[1]}=FIELD{otherwise}. {fields}"
        raise InputError(
            f"Most records of {name} cannot be used. The commonest reason: {reason}.{advice}"
        )
    absent = sorted(_OF_EVERY_EVENT - sample.columns.keys())
    if sample.formats and (unseen := [*filter(None, map(mapping.columns.get, absent))]):
        raise InputError(f"No sampled record of {name} has {unseen[0]}. Correct --column. {fields}")
    if mapping.pattern and sample.events["view"] and "url" not in sample.columns:
        raise InputError(
            f"--pattern reads the column url, which no sampled record of {name} has. "
            f"Give its field with --column url=FIELD, and not as item_id. {fields}"
        )


async def add_topic(site: Site, name: str, mapping: TopicMapping, *, from_now: bool) -> bool:
    """Return whether the topic has been read before, so that reading goes on from there."""
    offsets = await _offsets_of(site, name)
    former = (await read_mappings(site)).get(name, TopicMapping()).starts
    async with connected(site) as database:
        learned = learned_offsets(await database.table(database.keys.positions))
    # Even if Redis is wiped, the new mapping must not get the records that an old one has had.
    starts = {
        it.origin: max(held[from_now], former.get(it.origin, 0), learned.get(it.origin, 0))
        for it, held in offsets.items()
    }
    mapping = replace(mapping, starts=starts, key_fingerprint=key_fingerprint())
    await write_mapping(site, name, mapping)
    return not starts.keys().isdisjoint(learned)


async def remove_topic(site: Site, name: str) -> None:
    await asyncio.to_thread(ensure_topics, site)
    if name not in (mappings := await read_mappings(site)):
        raise InputError(
            f"{name} is not being read. The topics are: {', '.join(mappings) or 'none'}."
        )
    await write_mapping(site, name, None)


async def _offsets_of(site: Site, name: str) -> _Offsets:
    if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
        raise InputError(f"{name!r} is no topic's name, which has letters, digits, ., _ and -.")
    if name in (topic.of(site) for topic in Topic):
        raise InputError(f"{name} is one of Trodden's own topics. Name one of the site's.")
    found = await asyncio.to_thread(describe_sources, site, [name])
    if found.faults:
        raise InputError(f"{found.faults[name]}.")
    return found.offsets


async def _newest(site: Site, offsets: _Offsets) -> list[ConsumerRecord]:
    filled = {TopicPartition(*it[:2]): at for it, at in offsets.items() if at.start < at.end}
    if not filled:
        return []
    each, deadline, messages = -(-SAMPLED // len(filled)), time.monotonic() + _TIMEOUT, []
    try:
        async with new_consumer(site) as consumer:
            consumer.assign(list(filled))
            for partition, held in filled.items():
                consumer.seek(partition, max(held.start, held.end - each))
            while time.monotonic() < deadline and (
                unread := [it for it in filled if await consumer.position(it) < filled[it].end]
            ):
                for it, records in (await consumer.getmany(*unread, timeout_ms=500)).items():
                    messages += [record for record in records if record.offset < filled[it].end]
    except TopicAuthorizationFailedError as error:
        raise InputError(f"{denied(error.args[0])}.") from None
    except KafkaError as error:
        raise unusable(site, error) from None
    return sorted(messages, key=lambda it: (it.timestamp, it.partition, it.offset))
