"""What the jobs role last found of the service, so that a reader needs only Redis."""

from collections import Counter
from collections.abc import Mapping

import msgspec

from streams.alarms import Alarm
from streams.events import milliseconds_now, moment
from streams.store.alarms import stored_alarms
from streams.store.database import Database
from streams.store.positions import lag
from streams.store.topics import SOURCES, Survey

_JOBS_PATIENCE = 60_000  # milliseconds
_FATES = "applied", "repeat", "late", "impossible"


class Vitals(msgspec.Struct):
    checked: int = 0  # epoch milliseconds; 0 if the jobs role has never run
    lag: dict[str, int] = {}  # records not yet applied, by input topic


class Totals(msgspec.Struct):
    """Of live and replayed records together."""

    applied: int
    repeats: int
    late: int
    impossible: int
    erased: int  # events of visitors who have been
    dead_letters: int
    expired: int  # deleted by retention before they were learned
    forgotten: int  # gone when visitors' states had to be rebuilt
    searches: int  # sessions logged

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> "Totals":
        found = Counter(counts)
        fates = (sum(found[f"{topic}:{it}"] for topic in SOURCES) for it in _FATES)
        return cls(*fates, *(found[name] for name in cls.__struct_fields__[len(_FATES) :]))


async def lag_by_topic(database: Database, topics: Survey) -> Counter[str]:
    behind = Counter[str]()
    for lane, records in (await lag(database, topics.topic_ids, topics.ends)).items():
        behind[lane.topic.value] += records
    return behind


async def read_vitals(database: Database) -> Vitals:
    stored = await database.redis.get(database.key("watch", "vitals"))
    return msgspec.json.decode(stored or b"{}", type=Vitals)


async def read_alarms(database: Database, vitals: Vitals) -> list[Alarm]:
    """The latest come first. The jobs role cannot report its own absence, so each reader does."""
    alarms, checked = await stored_alarms(database), vitals.checked
    if 0 < checked < milliseconds_now() - _JOBS_PATIENCE:
        told = "The jobs role has stopped. Refits, history and other alarms are overdue"
        times = moment(checked + _JOBS_PATIENCE), moment(checked)
        alarms.insert(0, Alarm(f"jobs-{checked}", "jobs", "live", *times, told))
    return alarms
