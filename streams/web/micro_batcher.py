"""Lets concurrent requests share one round trip to a server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

_Task = TypeVar("_Task")


class MicroBatcher(Generic[_Task]):
    """Whatever comes while one group is being worked on makes up the next group."""

    def __init__(self, work: Callable[[list[_Task]], Awaitable[None]]) -> None:
        self._work = work
        self._waiting: list[tuple[_Task, asyncio.Future[None]]] = []
        self._working: asyncio.Task[None] | None = None

    def join(self, task: _Task) -> Awaitable[None]:
        """Wait until its group is done."""
        done: asyncio.Future[None] = asyncio.Future()
        self._waiting.append((task, done))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work_through())
        return done

    async def _work_through(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                await self._work([task for task, _ in group])
            except Exception as error:
                for _, done in group:
                    if not done.cancelled():
                        done.set_exception(error)
            for _, done in group:
                if not done.done():
                    done.set_result(None)
