"""Times the reading of a CSV log, and finds the peak memory of all that `replay` does with it.

    uv run python benchmarks/reading.py [ROWS]

The log is made up: rows out of order, ten for each visitor, and 50,000 items. No server is used.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from streams.files.log import scan_log
from streams.files.times import ISO_UTC
from streams.jobs.marking import Marking

AT_ONCE = 100_000
MONTH = 30 * 24 * 3600 * 1000


def write(path, rows):
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, AT_ONCE):
            visitors = random.integers(rows // 10, size=AT_ONCE)
            # Each visitor has one visit, of up to ten minutes.
            times = 1_700_000_000_000 + visitors * 7_919_993 % MONTH
            times += random.integers(600_000, size=AT_ONCE)
            items = random.integers(50_000, size=AT_ONCE)
            pl.select(
                timestamp=pl.from_epoch(pl.lit(times), "ms").dt.to_string(ISO_UTC),
                visitor_id=pl.format("visitor-{}", pl.lit(visitors)),
                item_id=pl.format("item-{}", pl.lit(items)),
            ).write_csv(file, include_header=not start)


def measure(path):
    def report(stage):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        spent = f"{time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU"
        print(f"{stage}: {spent}, peak RSS {peak:,.0f} MiB", flush=True)

    wall, cpu = time.perf_counter(), time.process_time()
    log = scan_log(path)
    report(f"{sum(len(part.rows) for part in log.parts()):,} rows read and sorted")
    Marking(log)
    log.digest()
    events = sum(len(batch) for part in log.parts() for batch in part.batches())
    report(f"and {events:,} events made, with their digest and answers")


def main(argument="1000000"):
    if not argument.isdigit():
        return measure(Path(argument))
    with TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        write(path, int(argument))
        return subprocess.run([sys.executable, __file__, path], check=True)  # for its own peak


if __name__ == "__main__":
    main(*sys.argv[1:])
