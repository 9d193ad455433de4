"""The site's figures as Prometheus reads them. They are the same from any web process."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, get_args

from prometheus_client import Metric

from trodden.models.monitoring.history import SECOND, Row
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.streams.schemas.events import Source
from trodden.streams.schemas.outputs import Kind
from trodden.streams.store.capacity import local_disk
from trodden.streams.store.kafka.topics import SOURCES, Topic
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.redis.database import Database
from trodden.streams.store.redis.history import History
from trodden.streams.web.monitor.overview import HealthReader, Overview, read_overview

_HITS = [  # by slate and method, the history's name for it
    ("shown", "trodden", "shown_followed"),
    ("unshown", "trodden", "unshown_followed"),
    ("unshown", "item_to_item", "item_to_item"),
    ("unshown", "top_n_category", "top_n_category"),
]


class Scrape(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


async def scrape(
    database: Database, health: HealthReader, model: Model, policy_version: int
) -> Scrape:
    own = [_single("policy_version", "Of the tightening policy in force", policy_version)]
    try:
        counts = Counter(await database.counts())
        overview = await read_overview(database, model, counts, await health.read())
        seen = {source: await History(database, source).totals() for source in SOURCES.values()}
    except OUTAGES:
        answered, shared = False, [_alarms([("live", "disk", 1)] if local_disk() else [])]
    else:
        answered, shared = True, [*_of_service(overview, counts), *_of_learning(overview, seen)]
    return Scrape([*own, *shared, _single("redis_up", "Whether Redis answered", answered)])


def _of_service(now: Overview, counts: Counter[str]) -> Iterator[Metric]:
    statuses = [it.name.lower() for it in EventStatus]
    events = ((SOURCES[it], name, counts[f"{it}:{name}"]) for it in SOURCES for name in statuses)
    yield _family("events_total", "Events, by what became of them", "source fate", events)
    yield _single("dead_letters_total", "Records that were not understood", now.totals.dead_letters)
    yield _single("expired_total", "Records deleted before they were learned", now.totals.expired)
    throttled = counts[f"{Topic.EVENTS}:throttled"]
    yield _single("throttled_total", "Live events that were kept but taught nothing", throttled)
    yield _single("searches_total", "Search sessions logged", now.totals.searches)
    lag = now.health.lag.items() if now.health.is_fresh() else ()
    yield _family("lag_records", "Records not yet applied", "topic", lag)
    yield _single("unsent_commits", "Commits whose output Kafka has not confirmed", now.unsent)
    yield _single("workers", "Workers that are running", len(now.workers))
    checked = now.health.checked / SECOND
    yield _single("jobs_heartbeat_timestamp_seconds", "The jobs role's last heartbeat", checked)
    opened = Counter[tuple[str, str]]((it.source, it.kind) for it in now.alarms if it.is_open)
    kinds = [("replay", "shift"), *(("live", kind) for kind in get_args(Kind))]
    yield _alarms((*it, opened[it]) for it in kinds)


def _alarms(rows: Iterable[tuple[str, str, int]]) -> Metric:
    return _family("alarms_open", "Alarms that have no outcome yet", "source kind", rows)


def _of_learning(now: Overview, seen: Mapping[Source, Row]) -> Iterator[Metric]:
    def sums(name: str, about: str, labels: str, *rows: tuple[str, ...]) -> Metric:
        found = ((it, *row[:-1], seen[it].get(row[-1], 0)) for it in seen for row in rows)
        return _family(name, about, f"source {labels}", found)

    slates = ("shown", "shown"), ("unshown", "unshown")
    yield sums("next_views_total", "Views that came after a slate", "slate", *slates)
    yield sums("foreseen_total", "Next views that were in the slate", "slate method", *_HITS)
    yield sums("views_total", "Views that were learned from", "", ("views",))
    yield sums("tightenings_offered_total", "Suggestions made to searchers", "", ("offered",))
    yield sums("tightenings_accepted_total", "Suggestions that they took", "", ("accepted",))
    delay = seen["live"].get("delay", 0) / SECOND
    yield _single("learning_delay_seconds_total", "From arrival to commit, of live views", delay)
    yield _single("items", "Items in the model's catalogue", now.items)
    yield _single("coverage_ratio", "The share of items in a slate in a day", now.coverage or 0)
    lifts = (
        (f"{trial.holdout:g}", trial.baseline, measure, bound, value)
        for trial in now.trials
        for measure, it in (("follows", trial.follows), ("conversions", trial.conversions))
        if it.interval
        for bound, value in zip(("estimate", "low", "high"), (it.lift, *it.interval), strict=True)
    )
    labels = "holdout baseline measure bound"
    yield _family("holdout_lift_ratio", "Over the holdout, with its 95% interval", labels, lifts)


def _single(name: str, about: str, value: float) -> Metric:
    return _family(name, about, "", [(value,)])


def _family(name: str, about: str, labels: str, rows: Iterable[tuple[Any, ...]]) -> Metric:
    """Each row has its labels' values and then its own. A name that ends in _total is a counter."""
    kind = "counter" if name.endswith("_total") else "gauge"
    family = Metric(f"trodden_{name.removesuffix('_total')}", about, kind)
    for *values, value in rows:
        family.add_sample(f"trodden_{name}", dict(zip(labels.split(), values, strict=True)), value)
    return family
