"""The commands that run the service or look at it."""

import gc
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streams.cli.output import AsJson, print_fields, print_json
from streams.cli.waiting import result_of
from streams.local.home import find_site
from streams.local.ports import LOOPBACK, listen
from streams.settings import DEFAULT_SITE, read_settings

if TYPE_CHECKING:
    from models.evaluation.lift import Lift

_LATEST_ALARMS = 5

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port of the HTTP API.")]


def demo(port: Port = 8000) -> None:
    """Run the whole service with a sample shop and simulated visitors."""
    from streams.local.demo import SETTINGS

    os.environ.update(SETTINGS | os.environ)
    _run_stack("demo", port, workers=1, with_visitors=True)


def up(
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=8, help="How many workers to run.")] = 1,
) -> None:
    """Run the whole service, on a local Kafka and Redis unless others are named."""
    _run_stack(read_settings().site or DEFAULT_SITE, port, workers, with_visitors=False)


def _run_stack(name: str, port: int, workers: int, *, with_visitors: bool) -> None:
    from streams.learning import read_learning
    from streams.limits import read_limits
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
    read_limits()
    print(f"Starting Trodden in {settings.home_path}", file=sys.stderr)
    serving = ["--demo"] * with_visitors
    with suppress(KeyboardInterrupt), running(settings, name, port, workers, *serving) as stack:
        print(f"Trodden is up at {stack.url}. Ctrl-C stops it.")
        if with_visitors:
            print("Open it for the dashboard and the shop.\n", flush=True)
            stack.start_role("The simulation", "visitors", stack.url)
        else:
            servers = {"Kafka": stack.site.kafka, "Redis": without_password(stack.site.redis)}
            print_fields(servers | {"Keys": "`trodden keys` shows them"})
        watch(stack.children)


def status(as_json: AsJson = False) -> None:
    """Show the servers, the workers, the lag, the counts and the alarms."""
    from streams.jobs.status import read_status

    found = result_of(read_status(find_site(read_settings())))
    if as_json:
        print_json(found)
        return
    workers = ", ".join(f"{worker.pid} on {worker.host}" for worker in found.workers)
    gone = {"Expired unlearned": found.expired, "Missing from a rebuild": found.forgotten}
    print_fields(
        {
            "Site": f"{found.site} (Trodden {found.version}, format {found.format})",
            "Kafka": found.kafka,
            "Redis": found.redis,
            "Workers": workers or "none is running",
            "Applied": f"{found.applied:,} events",
            "Set aside": f"{found.repeats:,} repeats, {found.late:,} late, "
            f"{found.impossible:,} impossible, {found.erased:,} erased, "
            f"{found.dead_letters:,} not understood",
            "Searches": f"{found.searches:,} logged, policy version {found.policy_version}",
            "Lag": ", ".join(f"{topic} {records:,}" for topic, records in found.lag.items()),
            "Live usefulness": found.live_usefulness,
            "Alarms": f"{sum(it.is_open for it in found.alarms)} open",
        }
        | {name: f"{number:,} records" for name, number in gone.items() if number}
    )
    for alarm in [it for at, it in enumerate(found.alarms) if it.is_open or at < _LATEST_ALARMS]:
        print(
            f"\n{alarm.timestamp:%Y-%m-%d %H:%M:%S} UTC, {alarm.source}, {alarm.outcome}\n  {alarm}"
        )
    for trial in found.trials:
        live, held_out = trial.slates
        print(
            f"\nHoldout {trial.holdout:.1%} ({trial.baseline}): {held_out:,} slates, {live:,} live"
        )
        print_fields(
            {
                "Follows a slate": _worded(trial.follows),
                "Conversions a session": _worded(trial.conversions),
            }
        )


def _worded(found: "Lift") -> str:
    if found.lift is None or found.interval is None:
        return "too few to tell yet"
    lift = "{:+.1%} (95%: {:+.1%} to {:+.1%})".format(found.lift, *found.interval)
    return f"{found.live:.4f} against {found.holdout:.4f}, a lift of {lift}"


def keys(
    secret: Annotated[bool, typer.Option("--secret", help="Print the secret key alone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the publishable key, for pages, and the secret one, for your servers."""
    from streams.keys import read_keys

    found = read_keys()
    if secret:
        print(found.secret)
    elif as_json:
        print_json({"publishable": found.publishable, "secret": found.secret})
    else:
        print_fields({"Publishable": found.publishable, "Secret": found.secret})


def worker() -> None:
    """Learn from the topics and publish slates."""
    from streams.agents.worker import run_worker
    from streams.learning import read_learning

    _run_role(run_worker(find_site(read_settings()), read_learning()))


def serve(
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    demo: Annotated[bool, typer.Option("--demo", hidden=True)] = False,
) -> None:
    """Answer the HTTP API, and serve the dashboard and the metrics."""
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
    """Take snapshots, refit the tightening policy, keep the history and raise alarms."""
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
