"""The commands that run one role each."""

import gc
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any

import typer

from streams.cli.waiting import result_of
from streams.local.home import find_site
from streams.local.ports import LOOPBACK, listen
from streams.settings import read_settings

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of the HTTP API.")]


def worker() -> None:
    """One role: learn from the topics and publish slates."""
    from streams.agents.worker import run_worker
    from streams.learning import read_learning

    _run_role(run_worker(find_site(read_settings()), read_learning()))


def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    demo: Annotated[bool, typer.Option("--demo", hidden=True)] = False,
) -> None:
    """One role: serve the HTTP API, the dashboard and metrics."""
    from streams.keys import read_keys
    from streams.learning import read_learning
    from streams.limits import read_limits
    from streams.qtp_settings import read_qtp_settings
    from streams.web.gate import Gate
    from streams.web.server import run_web

    site, gate = find_site(read_settings()), Gate(read_keys(), read_limits())
    with listen(host, port) as listener:
        exploration = read_qtp_settings().exploration
        _run_role(run_web(site, listener, gate, read_learning(), exploration, demo=demo))


def jobs() -> None:
    """One role: snapshots, tightening refits, history and alarms."""
    from streams.jobs.role import run_jobs
    from streams.qtp_settings import read_qtp_settings

    _run_role(run_jobs(find_site(read_settings()), read_qtp_settings()))


def visitors(url: str) -> None:
    """Be the demo's visitors."""
    from streams.local.demo import run_visitors

    with suppress(KeyboardInterrupt):
        result_of(run_visitors(find_site(read_settings()), url))


def compile_kernels() -> None:
    """Compile the learner, or load it if that has been done."""
    from models.warm_up import warm_up

    warm_up()


def _run_role(role: Coroutine[Any, Any, None]) -> None:
    import asyncio

    import uvloop

    async def until_signalled() -> None:
        task = asyncio.ensure_future(role)
        for stop in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    compile_kernels()
    gc.freeze()  # what is loaded stays for good
    uvloop.run(until_signalled())
