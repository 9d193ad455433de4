"""Injects 200 faults into three workers on three brokers over 2 million events, and verifies.

    uv run python -m benchmarks.faults [SEED [SHARE]]

SHARE scales the faults and the events down, keeping one fault of each kind. The servers' and roles'
logs are kept if the run fails.
"""

import logging
import os
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import mkdtemp

from tests.streams.faults.harness import Run
from tests.streams.faults.rig import Rig

REPLAYED = 2_000_000
# A wipe brings back only what the topics hold, and takes as long as learning it did.
EARLY = {"redis_wiped": 3, "redis_wiped_and_its_rebuilder_killed": 1}
LATE = {"retention": 3, "topic_recreated": 2}
OF_JOBS = {"jobs_killed_in_a_snapshot": 6, "snapshot_damaged": 4, "everything_killed": 1}
ANY_TIME = {
    "worker_killed_in_a_commit": 35,
    "worker_killed": 10,
    "worker_terminated": 15,
    "zombie": 9,
    "rebalances": 15,
    "reply_lost": 17,
    "web_killed": 8,
    "redis_restarted": 10,
    "redis_loses_a_second": 10,
    "redis_full": 8,
    "broker_lost": 4,
    "kafka_restarted": 1,
    "transaction_aborted": 15,
    "partitions_added": 3,
    "poison": 19,
}


def schedule(random, share):
    """Three acts. The jobs role is absent for the whole of the last."""

    def listed(kinds):
        names = [name for name, times in kinds.items() for _ in range(max(1, round(times * share)))]
        return random.sample(names, len(names))

    names = listed(ANY_TIME)
    early, late = len(names) // 10, 2 * len(names) // 3
    acts = (
        names[:early] + listed(EARLY),
        names[early:late] + listed(OF_JOBS),
        names[late:] + listed(LATE),
    )
    first, second, last = (random.sample(act, len(act)) for act in acts)
    return [*first, *second, "jobs_absent", *last]


def main(seed="1", share="1"):
    names = schedule(Random(int(seed)), float(share))
    logging.disable()  # the harness's own clients would report every retry
    home, began, loads = Path(mkdtemp(prefix="faults-")), time.monotonic(), []

    def report(line):
        loads.append(os.getloadavg()[0])
        print(time.strftime("%T"), line, flush=True)

    report(f"Logs are in {home}")
    with closing(Rig(home, workers=3)) as rig, closing(Run(rig, int(seed))) as run:
        run.inject(names, int(REPLAYED * float(share)), report)
        events, broken = run.verdict()
    seconds, asked, failed = zip(*run.faults.takeovers, strict=True)
    print(
        f"{len(names)} faults over {events:,} events in {(time.monotonic() - began) / 60:.1f} "
        f"minutes, at a median load of {median(loads):.1f} on {os.cpu_count()} cores",
        f"Broken promises: {broken or 'none'}",
        f"Slates sent again, unchanged: {run.verifier.resent:,}",
        f"Takeovers: {', '.join(f'{it:.1f}' for it in sorted(seconds))} s",
        f"/v1/recommend failed {sum(failed)} of {sum(asked):,} requests during those, "
        f"and {run.traffic.failed} of {run.traffic.asked:,} in all",
        f"Roles that ended by themselves: {dict(rig.exits) or 'none'}",
        sep="\n",
    )
    if broken:
        sys.exit(1)
    shutil.rmtree(home)


if __name__ == "__main__":
    main(*sys.argv[1:])
