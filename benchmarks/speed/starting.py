"""How long the commands take to start, once the servers are installed and the kernels compiled."""

import os
import subprocess
from contextlib import closing
from statistics import median

from benchmarks.speed.figures import Figure
from benchmarks.speed.service import KEY, TRODDEN, ask, timed, wait_for
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import free_ports


def measure(bench):
    subprocess.run([*TRODDEN, "compile"], check=True)
    what = "`trodden demo` to its first recommendation, in a new home, s"
    yield Figure(what, _demo(bench.folder / "demo"), must=20, aim=10)
    runs = [timed(subprocess.check_output, [*TRODDEN, "--help"]) for _ in range(9)]
    yield Figure("`trodden --help`, s", median(runs), must=0.3)


def _demo(home):
    [port], settings = free_ports([0]), {"TRODDEN_HOME": str(home), "TRODDEN_ADMIN_KEY": KEY}
    command, log = [*TRODDEN, "demo", "--port", str(port)], home.with_suffix(".log")

    def recommends():
        slate = ask(port, "/v1/recommend", {"item_id": "tent-alder-1"})
        return slate and any(it["title"] for it in slate["items"])

    with closing(Children()) as children:
        children.start(Child("demo", command, os.environ | settings, log=log))
        return timed(wait_for, recommends)
