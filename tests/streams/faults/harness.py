"""Injects a list of faults while a replay and HTTP traffic run, and has the verifier judge."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from streams.local.ports import is_open
from streams.store.replica import load_replica
from streams.store.topics import INPUTS
from tests.streams.faults.injecting import Faults
from tests.streams.faults.rig import PATIENCE
from tests.streams.faults.traffic import Traffic
from tests.streams.faults.verifier import Verifier
from tests.streams.running import eventually, with_database

_LOG = 100_000  # events of one replay


class Run:
    """The seed decides the traffic and the victims. The machine decides the timing."""

    def __init__(self, rig, seed):
        self.rig, self.traffic, self.verifier = rig, Traffic(rig, seed), Verifier(rig.site)
        self.faults = Faults(rig, self.traffic, self.verifier, Random(seed))
        self._over, self._done = threading.Event(), 0

    def inject(self, names, replayed, seconds, report=print):
        """`seconds` is a guess at how long the faults take, over which the replays are spread."""
        rig, began = self.rig, time.monotonic()

        def rate():
            elapsed = time.monotonic() - began
            each = (elapsed + seconds / 4) / (self._done + len(names) / 4)
            return (replayed - self.traffic.replayed) / (1 + 0.7 * each * (len(names) - self._done))

        def replay():
            while (left := replayed - self.traffic.replayed) > 0 and not self._over.is_set():
                self.traffic.replay(min(left, _LOG), rate)

        rig.start_roles()
        threading.Thread(target=self._supervise, daemon=True).start()
        eventually(lambda: is_open(rig.port), PATIENCE)
        self.traffic.start()
        replaying = ThreadPoolExecutor(1).submit(replay)
        for self._done, name in enumerate(names):
            failed, started = self.traffic.failed, time.monotonic()
            remark = getattr(self.faults, name)() or ""
            report(
                f"{time.strftime('%T')} {self._done + 1:3} {name:38}"
                f"{time.monotonic() - started:6.1f} s,"
                f" {self.traffic.failed - failed} requests failed,"
                f" {len(self.traffic.accepted):,} events so far {remark}"
            )
        self._done = len(names)
        replaying.result()
        self.traffic.stop()
        rig.drain(INPUTS)

    def _supervise(self):
        while not self._over.wait(0.5):
            self.rig.revive()

    def verdict(self):
        events, broken = self.verifier.verdict(self.traffic.accepted)
        # The verifier has judged the lessons. A snapshot and those after it must come to the same.
        [counted] = with_database(self.rig.site, load_replica).model.tables.ticks
        broken["views off in a replica"] = abs(counted - events)
        expired = int(self.rig.redis.hget(f"{self.rig.site.name}:counts", "expired") or 0)
        broken["retention miscounted"] = abs(expired - self.faults.expired)
        return events, {kind: int(times) for kind, times in broken.items() if times}

    def close(self):
        self._over.set()
        self.traffic.stop()
        self.verifier.close()
