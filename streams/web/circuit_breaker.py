"""How long a request waits for a server."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from trodden.streams.store.outages import OUTAGES

SERVER_TIMEOUT = 3  # seconds, if it cannot be answered without

_IN_DOUBT = 0.02  # seconds for a server that has failed within the last second

_Answer = TypeVar("_Answer")


class CircuitBreaker:
    """Of a page, which had better do without one server than be late."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._doubted_until = seconds, 0.0

    async def briefly(self, answer: Awaitable[_Answer]) -> tuple[_Answer | None, bool]:
        """The answer, and whether it came."""
        doubted = time.monotonic() < self._doubted_until
        try:
            async with asyncio.timeout(_IN_DOUBT if doubted else self._seconds):
                return await answer, True
        except OUTAGES:
            if not doubted:
                self._doubted_until = time.monotonic() + 1
            return None, False
