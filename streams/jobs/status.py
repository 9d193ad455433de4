"""Gathers what `trodden status` reports."""

import asyncio
from collections import Counter
from importlib.metadata import version

import msgspec

from streams.rollout import Trial, trials_in
from streams.settings import Site
from streams.store.database import FORMAT, connected, without_password
from streams.store.outbox import unsent
from streams.store.policies import read_versions
from streams.store.positions import lag
from streams.store.presence import WorkerProcess, running_workers
from streams.store.topics import INPUTS, Topic, end_offsets, ensure_topics, lanes_of


class Status(msgspec.Struct):
    version: str
    format: int
    site: str
    kafka: str
    redis: str
    workers: list[WorkerProcess]
    applied: int  # events, live and replayed
    repeats: int
    late: int
    impossible: int
    dead_letters: int
    searches: int  # sessions logged
    policy_version: int
    lag: dict[str, int]  # records not yet applied, by input topic
    unsent: int  # commits whose output Kafka has not confirmed
    live_usefulness: float | None
    trials: list[Trial]  # the lift over each holdout that has been set
    lesson: str | None  # the id of the latest, which is the model's version


async def read_status(site: Site) -> Status:
    topic_ids = await asyncio.to_thread(ensure_topics, site)
    ends = await asyncio.to_thread(end_offsets, site, lanes_of(*INPUTS))
    async with connected(site) as database:
        behind = Counter[str]()
        for lane, records in (await lag(database, topic_ids, ends)).items():
            behind[lane.topic.value] += records
        counts = Counter(await database.counts())
        applied, repeats, late, impossible = (
            counts[f"{Topic.EVENTS}:{fate}"] + counts[f"{Topic.REPLAY}:{fate}"]
            for fate in ("applied", "repeat", "late", "impossible")
        )
        continued = counts[f"{Topic.EVENTS}:continued"]
        head = await database.redis.get(database.key("head"))
        return Status(
            version=version("trodden"),
            format=FORMAT,
            site=site.name,
            kafka=site.kafka,
            redis=without_password(site.redis),
            workers=await running_workers(database),
            applied=applied,
            repeats=repeats,
            late=late,
            impossible=impossible,
            dead_letters=counts["dead_letters"],
            searches=counts["searches"],
            policy_version=(await read_versions(site))[-1].number,
            lag=dict(behind),
            unsent=await unsent(database, ends),
            live_usefulness=counts[f"{Topic.EVENTS}:followed"] / continued if continued else None,
            trials=trials_in(counts),
            lesson=head and head.decode(),
        )
