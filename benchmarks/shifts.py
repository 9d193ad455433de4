"""How soon the shift detector raises an alarm, and how often it raises a false one.

uv run python benchmarks/shifts.py logs FOLDER...   # true order, and shuffled
uv run python benchmarks/shifts.py delay
uv run python benchmarks/shifts.py steady
uv run python benchmarks/shifts.py cold             # a shift soon after a cold start
"""

import sys
import time
from itertools import product

import numpy as np
from shift_traffic import of_log, of_shop, searches

from models.monitoring.shifts import ShiftDetector
from models.monitoring.sightings import Sightings

SEEDS = range(5)
STEP = 100  # views or searches in a call, where delay is measured


def logs(*folders):
    for folder in folders:
        sightings, detector, started = of_log(folder), ShiftDetector(), time.process_time()
        shifts, times = detector.observe(sightings), sightings.views["time"]
        cost = (time.process_time() - started) / len(times) * 1e6
        print(f"{folder}: {len(times):,} views, {cost:.2f} µs each, {len(detector.stored()):,} B")
        for shift in shifts:
            began, raised = times.searchsorted([shift.began, shift.raised]).tolist()
            print(f"  From view {began:,} ({np.datetime64(shift.began, 'ms')}), at {raised:,}")
            print(f"  {shift.description}. {shift.aftermath()}")
        for crowd in (1, 200):
            alarms = [len(ShiftDetector().observe(of_log(folder, crowd, it))) for it in range(3)]
            print(f"  Shuffled, {crowd} at once: {alarms} alarms", flush=True)


def steady():
    runs = [*product([False], [1, 20, 200, 2000], range(2)), *product([True], [100, 1000], [0])]
    for number, (shown, crowd, _) in enumerate(runs):
        sightings, _ = of_shop(100 + number, crowd, shown, 1_000_000)
        alarms = [it.description for it in ShiftDetector().observe(sightings)]
        print(f"{len(sightings.views):,} views, {crowd} at once, {shown=}: {alarms}", flush=True)
    for acceptance in (0.1, 0.5, 0.9):
        rows = searches(1_000_000, acceptance, np.random.default_rng(0))
        alarms = ShiftDetector().observe(Sightings(packed_searches=rows.tobytes()))
        print(f"{len(rows):,} searches, {acceptance=}: {[it.description for it in alarms]}")


def delay():
    for name, sizes in {"pull": (0.2, 0.3, 0.5, 1), "stray": (0.1, 0.2, 0.4, 1)}.items():
        for size in sizes:
            runs = [of_shop(it, 200, False, 32_000, 20_000, **{name: size}) for it in SEEDS]
            before, after = (np.mean([_size(name, it[side]) for it in runs]) for side in (0, 1))
            _print(f"{name}={size}, {before:.0%} to {after:.0%}", runs)
    for acceptance in (0.5, 0.45, 0.4, 0.3, 0.1):
        randoms = map(np.random.default_rng, SEEDS)
        pairs = [(searches(2000, 0.6, it), searches(5000, acceptance, it)) for it in randoms]
        runs = [[Sightings(packed_searches=it.tobytes()) for it in pair] for pair in pairs]
        _print(f"acceptance, 60% to {acceptance:.0%}", runs)


def cold():
    for crowd, seed in product((100, 400, 1000), range(2)):
        before, after = of_shop(seed, crowd, True, 8000, 24_000, pull=1, redraw=True)
        reports = list(_reports(before, after))
        verdict = next((at for at, shift in reports if shift.outcome != "open"), None)
        last = reports[-1][1]
        print(f"{crowd} at once: {last.number} alarm after {reports[0][0]}, verdict at {verdict}")
        print(f"  {last.description}. {last.aftermath()}", flush=True)


def _size(name, sightings):
    """Camping's share, or usefulness, in the 4,000 views next to the change."""
    views = sightings.views[-4000:] if len(sightings.views) > 30_000 else sightings.views[:4000]
    if name == "stray":
        return views["followed"][views["continued"]].mean()
    [camping] = [key for key, theme in sightings.names.items() if theme == "camping"]
    return (views["themes"] == camping).any(axis=1).mean()


def _reports(before, after):
    """Each report on a shift, with the views or searches that had come since the change."""
    detector = ShiftDetector()
    yield from ((0, shift) for shift in detector.observe(before))
    for at in range(STEP, len(after.views) + len(after.searches), STEP):
        packed = (it[at - STEP : at].tobytes() for it in (after.views, after.searches))
        yield from ((at, shift) for shift in detector.observe(Sightings(*packed, after.names)))


def _print(label, runs):
    reports = [list(_reports(*run)) for run in runs]
    delays = sorted(it[0][0] for it in reports if it)
    alarms = [len({shift.number for _, shift in it}) for it in reports]
    print(f"{label}: delays {delays}, alarms {alarms}", flush=True)


if __name__ == "__main__":
    {it.__name__: it for it in (logs, steady, delay, cold)}[sys.argv[1]](*sys.argv[2:])
