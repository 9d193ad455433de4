"""Tells which roles are running, and with what settings.

Each subscribes to channels whose names say so. Unlike a heartbeat, a subscription ends the moment
its process does, and Redis takes it even while it refuses writes.
"""

import os
import socket
from collections import defaultdict
from contextlib import suppress
from typing import Literal

import msgspec

from trodden.streams.config.settings import read_settings
from trodden.streams.store.redis.database import Database

Role = Literal["worker", "web", "jobs"]


class WorkerProcess(msgspec.Struct):
    pid: int
    host: str


class RoleSettings(msgspec.Struct):
    role: Role
    variables: dict[str, str]  # as they are in force, defaults too


def _prefix(database: Database, family: str) -> str:
    # Channels are shared by all the numbered databases of a server.
    return database.keys.channels(family, database.redis.get_connection_kwargs().get("db", 0))


async def _names(database: Database, family: str) -> list[str]:
    prefix = _prefix(database, family)
    channels = sorted(await database.redis.pubsub_channels(prefix + "*"))
    return [channel.decode().removeprefix(prefix) for channel in channels]


async def stay_present(database: Database, role: Role = "worker") -> None:
    """Be listed until cancelled."""
    settings = msgspec.json.encode(RoleSettings(role, read_settings().shared_by_roles()))
    async with database.redis.pubsub() as channel:
        await channel.subscribe(
            f"{_prefix(database, role)}{os.getpid()}@{socket.gethostname()}",
            _prefix(database, "settings") + settings.decode(),
        )
        while True:
            await channel.get_message(timeout=5)


async def running_workers(database: Database) -> list[WorkerProcess]:
    names = (name.partition("@") for name in await _names(database, "worker"))
    return [WorkerProcess(int(pid), host) for pid, _, host in names]


async def settings_in_use(database: Database) -> dict[str, dict[str, list[Role]]]:
    """For each variable, its values and the roles that run with each."""
    found = defaultdict[str, dict[str, list[Role]]](dict)
    for name in await _names(database, "settings"):
        with suppress(msgspec.DecodeError):  # a later release may have another role
            settings = msgspec.json.decode(name, type=RoleSettings)
            for variable, value in settings.variables.items():
                found[variable].setdefault(value, []).append(settings.role)
    return dict(found)
