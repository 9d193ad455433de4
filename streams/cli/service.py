"""The commands that run the service or look at it."""

import asyncio
import gc
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any

import typer

from streams.cli.output import AsJson, print_fields, print_json
from streams.local.home import find_site
from streams.local.ports import LOOPBACK, listen
from streams.settings import DEFAULT_SITE, read_settings

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of the HTTP API.")]


def demo(port: Port = 8000) -> None:
    """Run the whole service with a sample shop and simulated visitors."""
    _run_stack("demo", port, workers=1, with_visitors=True)


def up(
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=8, help="How many workers to run.")] = 1,
) -> None:
    """Run the whole service, on a local Kafka and Redis unless others are named."""
    _run_stack(read_settings().site or DEFAULT_SITE, port, workers, with_visitors=False)


def _run_stack(name: str, port: int, workers: int, *, with_visitors: bool) -> None:
    from streams.learning import read_learning
    from streams.local.launcher import end_with_uv
    from streams.local.stack import running, watch
    from streams.qtp_settings import read_qtp_settings
    from streams.store.database import without_password

    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.default_int_handler)
    end_with_uv()
    settings = read_settings()
    read_qtp_settings()  # so that a mistake is reported before anything starts
    read_learning()
    print(f"Starting Trodden in {settings.home_path}", file=sys.stderr)
    with suppress(KeyboardInterrupt), running(settings, name, port, workers) as stack:
        print(f"Trodden is up at {stack.url}. Ctrl-C stops it.")
        print_fields({"Kafka": stack.site.kafka, "Redis": without_password(stack.site.redis)})
        if with_visitors:
            example = '{"visitor_id": "me", "item_id": "tent-alder-1"}'
            print(f"\nTry: curl {stack.url}/v1/recommend -d '{example}'\n", flush=True)
            stack.start_role("The simulation", "visitors", stack.url)
        watch(stack.children)


def status(as_json: AsJson = False) -> None:
    """Show the servers, the workers, the lag and the counts."""
    from streams.jobs.status import read_status

    found = asyncio.run(read_status(find_site(read_settings())))
    if as_json:
        print_json(found)
        return
    workers = ", ".join(f"{worker.pid} on {worker.host}" for worker in found.workers)
    print_fields(
        {
            "Site": f"{found.site} (Trodden {found.version}, format {found.format})",
            "Kafka": found.kafka,
            "Redis": found.redis,
            "Workers": workers or "none is running",
            "Applied": f"{found.applied:,} events",
            "Set aside": f"{found.repeats:,} repeats, {found.late:,} late, "
            f"{found.impossible:,} impossible, {found.dead_letters:,} not understood",
            "Searches": f"{found.searches:,} logged, policy version {found.policy_version}",
            "Lag": ", ".join(f"{topic} {records:,}" for topic, records in found.lag.items()),
            "Live usefulness": found.live_usefulness,
        }
    )


def worker() -> None:
    """Learn from the topics and publish slates."""
    from streams.agents.worker import run_worker
    from streams.learning import read_learning

    _run_role(run_worker(find_site(read_settings()), read_learning()))


def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
) -> None:
    """Answer the HTTP API."""
    from streams.learning import read_learning
    from streams.qtp_settings import read_qtp_settings
    from streams.web.server import run_web

    site = find_site(read_settings())
    with listen(host, port) as listener:
        _run_role(run_web(site, listener, read_learning().rules, read_qtp_settings().exploration))


def jobs() -> None:
    """Take snapshots of the model, and refit the tightening policy."""
    from streams.jobs.role import run_jobs
    from streams.qtp_settings import read_qtp_settings

    _run_role(run_jobs(find_site(read_settings()), read_qtp_settings()))


def visitors(url: str) -> None:
    """Be the demo's visitors."""
    from streams.local.demo import run_visitors

    with suppress(KeyboardInterrupt):
        asyncio.run(run_visitors(find_site(read_settings()), url))


def compile_kernels() -> None:
    """Compile the learner, or load it if that has been done."""
    from models.warm_up import warm_up

    warm_up()


def _run_role(role: Coroutine[Any, Any, None]) -> None:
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
