"""Finds out whether a server has run out of memory or disk, without writing to it."""

import shutil

from redis.exceptions import ResponseError

from trodden.streams.config.settings import read_settings
from trodden.streams.config.site import Site
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.redis.database import Database

_MB = 1 << 20
_LEAST_BYTES, _LEAST_SHARE = 200 * _MB, 0.1  # a disk with less free than both counts as full
_STORAGE_ERROR = 56  # Kafka's code for a log directory that it has taken offline


async def redis_memory(database: Database, *, refusing: bool = False) -> str | None:
    """`refusing` says that it has just refused a write, as it may a large one with room left."""
    if not (refusing or await database.is_full()):
        return None
    about = await database.redis.info("memory")
    used, most = about["used_memory"] / _MB, about["maxmemory"] / _MB
    return (
        f"Redis is at its memory limit; it uses {used:,.1f} MB of a maxmemory of {most:,.1f} MB. "
        "Raise that, since a full Redis refuses commits and nothing is learned"
    )


async def redis_refusals(database: Database) -> int:
    """How many writes it has refused for want of memory."""
    errors = await database.redis.info("errorstats")
    return int(errors.get("errorstat_OOM", {}).get("count", 0))


async def redis_disk(database: Database) -> str | None:
    """A Redis that cannot save refuses PING as it does every write, and says why."""
    try:
        await database.redis.ping()
    except ResponseError as error:
        if not str(error).startswith("MISCONF"):
            raise
        cause = str(error).partition(". ")[0].rstrip(".")
        return f"Redis's disk is full or failing; it refuses every write ({cause})"
    return None


def kafka_disk(site: Site) -> str | None:
    """Brokers tell their free space from 3.3 on, to a client that may describe the cluster."""
    with administering(site) as admin:
        brokers = admin.describe_log_dirs(topic_partitions={})
    for broker in brokers:
        for it in broker["log_dirs"]:
            place = f"{it['log_dir']} on broker {broker['broker']}"
            if it["error_code"] == _STORAGE_ERROR:
                return f"Kafka's disk is full or failing: {place} is offline"
            if _is_full(free := it.get("usable_bytes", -1), it.get("total_bytes", -1)):
                return f"Kafka's disk is full: {place} has {free / _MB:,.0f} MB free"
    return None


def local_disk() -> str | None:
    """The servers of `trodden up` exit when their disk is full, so they cannot be asked."""
    home = read_settings().home_path
    for folder in home / "redis", home / "kafka":
        if folder.exists() and _is_full((disk := shutil.disk_usage(folder)).free, disk.total):
            return f"The disk is full: {folder} has {disk.free / _MB:,.0f} MB free"
    return None


def _is_full(free: int, total: int) -> bool:
    return 0 <= free < min(_LEAST_BYTES, _LEAST_SHARE * total)
