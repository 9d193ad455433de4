"""Learns from a batch's events, and turns the result into state, counts and output records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from trodden.models.arrays import Array
from trodden.models.money.takings import Accounting
from trodden.models.pipeline import BatchResult, VisitorInput, process_batch
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.record import SLATE_SIZE
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.streams.agents.intake import dead_letter
from trodden.streams.agents.routing import Batch
from trodden.streams.config.holdout import Holdout
from trodden.streams.config.settings import Learning
from trodden.streams.schemas.events import LoggedView, Recommended
from trodden.streams.schemas.outputs import Slate
from trodden.streams.store.kafka.producer import OutgoingRecord, encode
from trodden.streams.store.kafka.searches import LOGS
from trodden.streams.store.kafka.topics import DEAD_LETTERS, SOURCES, Partition, Topic
from trodden.streams.store.redis.checkpoint import Checkpoint
from trodden.streams.store.sales import sales_counts


def visitors_needed(batch: Batch) -> list[str]:
    """Whose states learning reads. The anonymous ids of logins may be another worker's."""
    anonymous = filter(None, (event.anonymous_id for event in batch.events))
    return list(dict.fromkeys([*batch.homes, *anonymous]))


def learn(
    model: Model,
    batch: Batch,
    states: Mapping[str, bytes | None],
    watermarks: Mapping[Partition, int],
    learning: Learning,
) -> BatchResult:
    """`watermarks` has one for each of the topic's partitions that this worker owns."""
    by_number = {partition.number: time for partition, time in watermarks.items()}
    visitors = {
        who: VisitorInput(state, by_number.get(batch.homes.get(who, -1), 0))
        for who, state in states.items()
    }
    holdout = learning.holdout if batch.topic is Topic.EVENTS else Holdout()
    accounting = Accounting(learning.currency, holdout.name, holdout.holds_out)
    result = process_batch(model, visitors, batch.events, batch.share, accounting)
    result.predictions.live = batch.topic is Topic.EVENTS
    if not result.predictions.live:  # the dashboard lists only this week's
        result.predictions.zero_results = []
    return result


def add_state(
    checkpoint: Checkpoint, batch: Batch, result: BatchResult, watermarks: Mapping[Partition, int]
) -> None:
    """Add the model's delta, the visitors, and the watermarks by which sessions were timed out."""
    checkpoint.delta, checkpoint.predictions = result.delta, result.predictions
    checkpoint.erased = [it.visitor_id for it in batch.events if it.feedback == "erase"]
    logins = (event for event in batch.events if event.anonymous_id)
    checkpoint.logins = [(it.visitor_id, it.anonymous_id, it.time) for it in logins]
    by_number = {partition.number: it for partition, it in checkpoint.partitions.items()}
    for visitor_id, home in batch.homes.items():
        by_number[home].visitors[visitor_id] = result.visitors[visitor_id]
    for partition, owned in checkpoint.partitions.items():
        owned.position = replace(owned.position, watermark=watermarks[partition])


def counts_of(batch: Batch, result: BatchResult, holdout: Holdout) -> Counter[str]:
    results, throttled = result.results, np.array([it.throttled for it in batch.events], bool)
    cases = {status.name.lower(): results["status"] == status for status in EventStatus}
    cases["throttled"] = cases["applied"] & throttled
    # Live usefulness comes from these two, and a burst from one address must not move it.
    cases |= {name: results[name] & ~throttled for name in ("continued", "followed")}
    cases |= {"slates": results["served"], "clicks": results["clicked"]}
    counts = Counter({f"{batch.topic}:{name}": int(it.sum()) for name, it in cases.items()})
    counts["searches"] = len(result.trails)
    counts.update(sales_counts(batch.topic, batch.events, results, result.takings.figures))
    if holdout.share and batch.topic is Topic.EVENTS:
        of_slates = {"slates": results["served"], "follows": results["clicked"]}
        visitor_ids = [event.visitor_id for event in batch.events]
        counts.update(holdout.tally(visitor_ids, of_slates, result.takings))
    return counts


def output_of(
    model: Model, batch: Batch, result: BatchResult
) -> dict[tuple[int, Partition], list[OutgoingRecord]]:
    """Ended searches, impossible moves and slates, by their visitor's home and where they go."""
    output = defaultdict[tuple[int, Partition], list[OutgoingRecord]](list)
    for visitor_id, trail in result.trails:
        output[batch.homes[visitor_id], LOGS[batch.topic]].append((None, encode(trail), ()))
    for row, reason in result.impossible.items():
        letter = encode(dead_letter(batch.entries[row].record, reason))
        output[batch.homes[batch.events[row].visitor_id], DEAD_LETTERS].append((None, letter, ()))

    slates = {
        home: output[home, Partition(Topic.RECOMMENDATIONS, home)]
        for home in set(batch.homes.values())
    }
    applied = np.flatnonzero(result.results["status"] == EventStatus.APPLIED).tolist()
    source, entries, homes = SOURCES[batch.topic], batch.entries, batch.homes
    unserved = [row for row in applied if not batch.events[row].served]
    decided = dict(zip(unserved, _decided(model, result.results["slate"][unserved]), strict=True))
    for row in applied:
        if isinstance(view := entries[row].content, LoggedView):
            served, who = view.served, view.visitor_id
            choice = (served.items, served.explored, served.probability) if served else decided[row]
            slate = Slate(view.id, who, view.item_id, view.timestamp, source, *choice)
            slates[homes[who]].append((who.encode(), encode(slate), ()))
    return output


def _decided(model: Model, slates: Array) -> Iterator[tuple[list[Recommended], bool, float]]:
    """The items of each of the learner's slates, whether it explored, and its probability."""
    item_ids = model.ids_of(slates["items"])
    scores = slates["scores"].astype(float).round(5).ravel().tolist()
    slots = map(Recommended, item_ids, scores)
    items: Iterable[list[Recommended]] = map(list, zip(*[slots] * SLATE_SIZE, strict=True))
    if not all(item_ids):  # too few items are known
        items = ([it for it in slate if it.item_id] for slate in items)
    probabilities = slates["probability"].astype(float).round(7).tolist()
    return zip(items, slates["explored"].tolist(), probabilities, strict=True)
