"""Redis connections that only ever talk to a primary.

A failover turns the old primary into a read-only replica and leaves its clients connected, while
its address moves on to the new primary. So the first connection that notices closes them all.
"""

from functools import cache
from typing import Any
from weakref import WeakSet

from redis.asyncio.connection import AbstractConnection, Connection, parse_url
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ResponseError

# What a replica answers to a write, to a read that was blocked, and while it has no primary.
_DEMOTED = "READONLY", "UNBLOCKED", "MASTERDOWN"


class ReplicaError(RedisConnectionError):
    def __init__(self) -> None:
        super().__init__("Redis's address leads to a replica, which takes no writes.")


class PrimaryConnection(AbstractConnection):
    """Mixed into the class that a URL's scheme calls for."""

    established: WeakSet[AbstractConnection]  # with the same URL, in any pool

    @classmethod
    async def close_all(cls) -> None:
        connections = list(cls.established)
        cls.established.clear()
        for connection in connections:
            await connection.disconnect(nowait=True)

    async def on_connect_check_health(self, check_health: bool = True) -> None:
        await super().on_connect_check_health(check_health)
        await self.send_command("INFO", "replication")
        if b"role:master" not in await self.read_response():
            raise ReplicaError
        self.established.add(self)

    async def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*args, **options)
        except ResponseError as error:
            if error.status_code not in _DEMOTED:
                raise
            await self.close_all()
            raise ReplicaError from error


@cache
def primary_connection_class(url: str) -> type[PrimaryConnection]:
    transport = parse_url(url).get("connection_class", Connection)
    return type(transport.__name__, (PrimaryConnection, transport), {"established": WeakSet()})
