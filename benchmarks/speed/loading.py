"""Loading a million items, restarting the web role and adding a process, beside release 0.1."""

import time
from contextlib import suppress
from functools import partial

import polars as pl
import psutil

from benchmarks.speed import made_up
from benchmarks.speed.figures import Figure
from benchmarks.speed.service import ask, cpu_seconds, peak_megabytes, timed, wait_for
from benchmarks.speed.versions import TODAY, release
from trodden.streams.jobs.snapshot import BACKLOG_BYTES
from trodden.streams.local.ports import free_ports
from trodden.streams.web.cache.keeping import LEAST_ITEMS
from trodden.streams.web.cache.manifest import MANIFEST

ITEMS = 1_000_000
ASKED = 200  # searches and slates, which touch a web process's pages before they are counted

_LOAD, _MEMORY = "Loading, s", "Loading, the largest process, MB"
_RESTART, _FURTHER = "Restarting the web role, s", "A further web process, MB"
_FIRST = "The first web process, MB"
_BOUNDS = {_LOAD: (0.8, 0.5), _MEMORY: (0.8, 0.5), _RESTART: (0.333, 0.1)}
_SHOWN = *_BOUNDS, _FURTHER


def measure(bench):
    items, ours = max(bench.scaled(ITEMS), LEAST_ITEMS), {}
    theirs = dict(_trial(bench, release(), items))
    for what, figure in _trial(bench, TODAY, items):
        ours[what], beside = figure, "; release 0.1" * (what in theirs)
        found = figure, theirs.get(what), *_BOUNDS.get(what, ())
        yield Figure(f"{items:,} items. {what}{beside}", *found, is_detail=what not in _SHOWN)
    what = f"{items:,} items. {_FURTHER}; the first"
    yield Figure(what, ours[_FURTHER], ours[_FIRST], 0.333, 0.1)


def load(service, catalog, items):
    """Return the loader's peak memory, once the model and the web role have every item."""
    peak = service.run("catalog", "load", catalog)
    wait_for(partial(_has_last, service.port, items))
    return peak


def wait_until_searchable(service, items):
    wait_for(lambda: (service.ask("/v1/search", {}) or {}).get("count") == items, 0.5)


def wait_for_snapshot(service):
    """Until the jobs role has had its turn."""
    wait_for(lambda: service.counted("backlog") <= BACKLOG_BYTES, 0.5)


def _trial(bench, version, items):
    catalog = bench.made_up_catalog(items)
    with bench.service(version) as service:
        service.up()
        before = {name: cpu_seconds(pid) for name, pid in service.pids.items()}
        began = time.perf_counter()
        peaks = {"catalog load": load(service, catalog, items)}
        yield _LOAD, time.perf_counter() - began
        for name in "worker", "serve":
            yield f"Loading, CPU s of `{name}`", cpu_seconds(service.pids[name]) - before[name]

        peaks["worker"] = peak_megabytes(service.pids["worker"])
        service.children.stop("worker")  # whose search for neighbours would outdate each snapshot
        wait_until_searchable(service, items)
        wait_for_snapshot(service)
        peaks |= {name: peak_megabytes(service.pids[name]) for name in ("serve", "jobs")}
        service.children.stop("jobs")
        if version is TODAY:
            peaks["the cache's writer"] = _wait_for_cache(service)
            yield "Loading until the cache is written, s", time.perf_counter() - began
        yield _MEMORY, max(peaks.values())
        yield from ((f"Loading, MB of {name}", peak) for name, peak in peaks.items())
        yield from _restarts(service, items, pl.read_csv(catalog, n_rows=ASKED))


def _wait_for_cache(service):
    """Return the peak memory of the process that writes it."""
    web, peaks = psutil.Process(service.pids["serve"]), [0]

    def is_written():
        with suppress(StopIteration, OSError):  # it has just ended
            peaks.extend([peak_megabytes(it.pid) for it in web.children()])
        return any(service.home.glob(f"cache/*/sites/*/{MANIFEST}"))

    wait_for(is_written, 0.25)
    return max(peaks)


def _restarts(service, items, sample):
    ports = {}

    def start(name, port, *options):
        service.children.stop(name)
        service.start(name, *service.version.command, "serve", "--port", str(port), *options)
        ports[name] = port
        return timed(wait_for, partial(_has_last, port, items))

    def memory():
        """Of all web processes. Pages that several share count once."""
        for port in ports.values():
            _exercise(port, items, sample, by_words=service.version is TODAY)
        roles = [psutil.Process(service.pids[name]) for name in ports]
        everyone = [it for role in roles for it in (role, *role.children())]
        return sum(it.memory_full_info().pss for it in everyone) / 1e6

    yield _RESTART, start("serve", service.port)
    yield _FIRST, (before := memory())
    if service.version is TODAY:
        start("serve", service.port, "--processes", "2")  # which adds a parent too
        yield "A web role of two processes, MB", (before := memory())
        start("serve", service.port, "--processes", "3")
    else:  # the release has one process to a role
        start("second", *free_ports([0]))
    yield _FURTHER, memory() - before


def _exercise(port, items, sample, *, by_words):
    for number, (title, brand) in enumerate(sample.select("title", "brand").iter_rows()):
        for search in [{"filters": {"brand": brand}}, *[{"query": title}] * by_words]:
            wait_for(partial(ask, port, "/v1/search", search))
        assert ask(port, "/v1/recommend", {"item_id": made_up.item_id(number * 7919 % items)})


def _has_last(port, items):
    return ask(port, f"/v1/items/{made_up.item_id(items - 1)}", method="GET")
