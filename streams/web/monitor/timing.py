"""Times each request that this process answers."""

from collections import deque
from functools import cache
from time import perf_counter

import numpy as np
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import CollectorRegistry, Histogram

_BOUNDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5  # seconds
_RECOMMEND = "/v1/recommend"


class RequestTimer:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        name, labels = "trodden_http_request_duration_seconds", ("route", "status")
        about = "From a request's arrival at this process to the start of its answer"
        durations = Histogram(name, about, labels, registry=self.registry, buckets=_BOUNDS)
        self._series = cache(durations.labels)
        self._latest = deque[float](maxlen=2000)

    def slate_latency(self) -> list[float]:
        """The median and the 99th percentile of the latest slates, in milliseconds."""
        return [1000 * float(np.quantile(self._latest, it)) for it in (0.5, 0.99) if self._latest]

    def note(self, path: str, status: int, began: float) -> None:
        seconds = perf_counter() - began
        self._series(path, status).observe(seconds)
        if path == _RECOMMEND and status == 200:
            self._latest.append(seconds)

    def around(self, pages: ASGIApp) -> ASGIApp:
        """All that is no route of the API shares one label, so that no request can add one."""

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            began = perf_counter()

            async def sent(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.note("other", message["status"], began)
                await send(message)

            await pages(scope, receive, sent)

        return timed
