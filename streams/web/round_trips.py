"""Bounds how long requests wait for a server, and lets them share round trips to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from trodden.streams.store.outages import OUTAGES

SERVER_TIMEOUT = 3  # seconds, for a request that cannot be answered without the server

_OPEN_FOR = 1  # seconds after a failure
_TIMEOUT_WHILE_OPEN = 0.02  # seconds

_Answer = TypeVar("_Answer")
_Task = TypeVar("_Task")


class CircuitBreaker:
    """A page had better do without a server than be late, so one that has failed gets less time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._open_until = seconds, 0.0

    async def call(self, answer: Awaitable[_Answer]) -> tuple[_Answer | None, bool]:
        """The answer, and whether it came."""
        is_open = time.monotonic() < self._open_until
        try:
            async with asyncio.timeout(_TIMEOUT_WHILE_OPEN if is_open else self._seconds):
                return await answer, True
        except OUTAGES:
            if not is_open:
                self._open_until = time.monotonic() + _OPEN_FOR
            return None, False


class MicroBatcher(Generic[_Task]):
    """Whatever comes while one batch is being worked on makes up the next batch."""

    def __init__(self, work: Callable[[list[_Task]], Awaitable[None]]) -> None:
        self._work = work
        self._waiting: list[tuple[_Task, asyncio.Future[None]]] = []
        self._working: asyncio.Task[None] | None = None

    def join(self, task: _Task) -> Awaitable[None]:
        """Wait until its batch is done."""
        done: asyncio.Future[None] = asyncio.Future()
        self._waiting.append((task, done))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work_through())
        return done

    async def _work_through(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                await self._work([task for task, _ in batch])
            except Exception as error:
                for _, done in batch:
                    if not done.cancelled():
                        done.set_exception(error)
            for _, done in batch:
                if not done.done():
                    done.set_result(None)
