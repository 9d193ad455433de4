"""`trodden up`: the servers and all the roles, supervised until the user stops them."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from trodden.streams.config.settings import Settings
from trodden.streams.config.site import Site
from trodden.streams.local.children import Child, Children
from trodden.streams.local.home import announce, occupied
from trodden.streams.local.ports import LOOPBACK, listen
from trodden.streams.local.servers import start_servers, wait_for
from trodden.streams.store.kafka.topics import ensure_topics
from trodden.streams.store.partitioning import open_site
from trodden.streams.store.redis.database import connected
from trodden.streams.store.redis.presence import running_workers

# -P keeps a `trodden` folder in the working directory from being imported.
TRODDEN = [sys.executable, "-P", "-m", "trodden.streams.cli"]


class Stack(NamedTuple):
    site: Site
    url: str
    children: Children
    roles: list[str]

    def start_role(self, name: str, *arguments: str) -> int:
        """Run a `trodden` command, and return its process id."""
        self.roles.append(name)
        environment = os.environ | self.site.environment()
        return self.children.start(Child(name, [*TRODDEN, *arguments], environment)).pid


@contextmanager
def running(
    settings: Settings, name: str, port: int, workers: int, web_processes: int = 1, *, demo: bool
) -> Iterator[Stack]:
    """Yield once the whole service answers."""
    home = settings.home_path
    with occupied(home), closing(Children()) as children:
        with listen(LOOPBACK, port):  # refused early if it is taken, and kept from the servers
            compiling = children.spawn(Child("The compiler", [*TRODDEN, "compile"]))
            site = start_servers(children, home, settings.site_named(name))
            site = asyncio.run(open_site(site, settings.partitions))
            ensure_topics(site)
            _workers(site)  # so that a Redis that does not answer is reported once, and now
            compiling.wait()
        stack = Stack(site, f"http://{LOOPBACK}:{port}", children, [])
        try:
            serve = "serve", "--port", str(port), "--processes", str(web_processes)
            stack.start_role("The web role", *serve, *["--demo"] * demo)
            pids = {stack.start_role(f"Worker {n + 1}", "worker") for n in range(workers)}
            if demo:
                stack.start_role("The simulation", "visitors", stack.url)
            wait_for(children, lambda: _answers(stack.url) and pids <= _workers(site))
            stack.start_role("The jobs role", "jobs")  # last, since no request waits for it
            announce(home, site)
            yield stack
        finally:
            children.stop(*stack.roles)  # while their servers are still there


def _answers(url: str) -> bool:
    with suppress(OSError), closing(HTTPConnection(urlsplit(url).netloc, timeout=1)) as web:
        web.request("GET", "/healthz")
        return web.getresponse().status == HTTPStatus.OK
    return False


def _workers(site: Site) -> set[int]:
    async def pids() -> set[int]:
        async with connected(site) as database:
            return {worker.pid for worker in await running_workers(database)}

    return asyncio.run(pids())


def supervise(children: Children) -> None:
    while True:
        children.revive()
        time.sleep(0.1)
