"""Tells which workers are running. Each subscribes to a channel that bears its name."""

import os
import socket

import msgspec

from streams.store.database import Database


class WorkerProcess(msgspec.Struct):
    pid: int
    host: str


def _prefix(database: Database) -> str:
    # Channels are shared by all the numbered databases of a server.
    return database.key("worker", database.redis.get_connection_kwargs().get("db", 0), "")


async def stay_present(database: Database) -> None:
    """Be listed until cancelled. Unlike a heartbeat, this ends the moment the process does."""
    async with database.redis.pubsub() as channel:
        await channel.subscribe(f"{_prefix(database)}{os.getpid()}@{socket.gethostname()}")
        while True:
            await channel.get_message(timeout=5)


async def running_workers(database: Database) -> list[WorkerProcess]:
    prefix = _prefix(database)
    channels = sorted(await database.redis.pubsub_channels(prefix + "*"))
    names = (channel.decode().removeprefix(prefix).partition("@") for channel in channels)
    return [WorkerProcess(int(pid), host) for pid, _, host in names]
