"""The commands that run one role each."""

import ctypes
import os
import re
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Annotated

import typer

from trodden.streams.cli.context import current_settings, current_site, result_of
from trodden.streams.config.site import Site
from trodden.streams.local.home import find_site
from trodden.streams.local.ports import LOOPBACK, listen

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of the HTTP API.")]
ProbePort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Answer /healthz and /readyz on this port.")
]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Processes = Annotated[
    int, typer.Option(min=1, max=64, help="How many processes serve HTTP, each on one core.")
]

# What Faust, uvicorn, Litestar and Prometheus's client read, some of it as they are imported.
# Hosts set such variables for other programs.
_LIBRARY_VARIABLES = re.compile(
    r"(F|FAUST|LITESTAR)_.*|NO_CYTHON|DEVLOG|TYPEXPR_DEBUG|DJANGO_SETTINGS_MODULE"
    r"|WEB_CONCURRENCY|(?i:PROMETHEUS_MULTIPROC_DIR)"
)
_M_ARENA_MAX = -8  # of glibc's malloc.h


def worker(port: ProbePort = None, host: Host = LOOPBACK) -> None:
    """One role: learn from the topics and publish slates."""
    _drop_library_variables()
    from trodden.streams.worker import run_worker

    settings = current_settings()
    _run_role(lambda site: run_worker(site, settings), host, port)


def serve(
    port: Port = 8000,
    host: Host = LOOPBACK,
    processes: Processes = 1,
    demo: Annotated[bool, typer.Option("--demo", hidden=True)] = False,
) -> None:
    """One role: serve the HTTP API, the dashboard and metrics."""
    _drop_library_variables()
    if processes > 1:
        _serve_in_processes(processes, host, port, demo=demo)
        return
    from trodden.streams.web.processes.balancing import HandedConnections
    from trodden.streams.web.processes.sharing import this_process
    from trodden.streams.web.server import run_web

    settings = current_settings()
    if (process := this_process()) is None:
        listen(host, port).close()  # a taken port is reported at once

    async def role(site: Site) -> None:
        # Only now, or callers would hang while it waits.
        opened = HandedConnections(process.socket_path) if process else listen(host, port)
        with closing(opened) as listener:
            await run_web(site, listener, settings, demo=demo)

    _run_role(role)


def _serve_in_processes(count: int, host: str, port: int, *, demo: bool) -> None:
    from trodden.streams.local.web_processes import run_processes

    site = find_site(current_settings())
    listen(host, port).close()
    with until_stopped():
        run_processes(["serve", *["--demo"] * demo], count, site, host, port)


@contextmanager
def until_stopped() -> Iterator[None]:
    """For a command that has children: SIGTERM or Ctrl-C leaves the block."""
    from trodden.streams.local.children import end_with_uv

    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.default_int_handler)
    end_with_uv()
    with suppress(KeyboardInterrupt):
        yield


def jobs(port: ProbePort = None, host: Host = LOOPBACK) -> None:
    """One role: snapshots, tightening refits, history and alarms."""
    _drop_library_variables()
    from trodden.streams.jobs.role import run_jobs

    settings = current_settings()
    _run_role(lambda site: run_jobs(site, settings), host, port)


def visitors(url: str) -> None:
    """Be the demo's visitors."""
    from trodden.streams.local.demo import run_visitors

    with suppress(KeyboardInterrupt):
        result_of(run_visitors(current_site(), url))


def compile_kernels() -> None:
    """Compile the kernels, or load them if that has been done."""
    from trodden.streams.local.compiling import load_kernels

    load_kernels()


def _drop_library_variables() -> None:
    for name in list(filter(_LIBRARY_VARIABLES.fullmatch, os.environ)):
        del os.environ[name]


def _use_one_heap() -> None:
    """glibc gives each thread its own, so each that has loaded a model would keep room for one."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # macOS has none
        mallopt(_M_ARENA_MAX, 1)


def _run_role(
    role: Callable[[Site], Awaitable[None]], host: str = "", probe_port: int | None = None
) -> None:
    import asyncio

    import uvloop

    from trodden.streams.store.startup import run_when_reachable

    async def until_signalled() -> None:
        if probe_port:
            from trodden.streams.local.probes import run_with_probes

            task = asyncio.ensure_future(run_with_probes(site, role, listen(host, probe_port)))
        else:
            task = asyncio.ensure_future(run_when_reachable(site, role))
        for stop in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            if not task.cancelling():  # a library's, which must not pass for a clean stop
                raise

    site = find_site(current_settings())
    _use_one_heap()
    compile_kernels()
    uvloop.run(until_signalled())
