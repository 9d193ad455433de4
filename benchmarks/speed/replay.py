"""The whole command `trodden replay`, beside an ordinary Faust agent's steady pace."""

import time

from benchmarks.speed.figures import Figure
from benchmarks.speed.worker import ordinary_agent


def measure(bench):
    log = bench.log
    with bench.service() as service:
        service.up(bench.catalog)
        began = time.perf_counter()
        peak = service.run("replay", log)
        seconds = time.perf_counter() - began
        ours = service.status().applied / seconds
    what = "`trodden replay`, file to processed, events a second; an ordinary Faust agent"
    yield Figure(what, ours, ordinary_agent(bench).per_second, 5, 12, more_is_better=True)
    yield Figure("`trodden replay`, peak memory, MB", peak)
