"""Carries the dashboard's buttons to the demo's simulated visitors."""

from typing import Literal, cast

from streams.store.database import Database

Order = Literal["shift-tastes", "add-items", "impatience", "patience"]


async def give_order(database: Database, order: Order) -> None:
    orders = database.key("orders")
    await database.redis.pipeline().rpush(orders, order).ltrim(orders, -10, -1).execute()


async def next_order(database: Database) -> Order | None:
    """It waits a few seconds for one."""
    found = await database.redis.blpop([database.key("orders")], 5)
    return cast(Order, found[1].decode()) if found else None
