"""A site's traffic: replayed logs, both HTTP routes, and a producer that keys nothing.

Each visitor walks a few steps round a ring of items, so that no view is a reload and no step is
repeated, and the promise is exactly one count for each view.
"""

import asyncio
import json
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from random import Random

from tests.streams.running import KEYS
from trodden.streams.store.kafka.producer import producing
from trodden.streams.store.kafka.topics import PARTITIONS, Partition, Topic
from trodden.streams.store.outages import OUTAGES

ITEMS, STEPS = 400, 8

_CROWD, _PAUSE = 500, 60  # replayed visitors who step together, and the seconds between steps


def walk(random, steps=STEPS):
    start, stride = random.randrange(ITEMS), random.choice([1, 7])
    return [f"item-{(start + stride * step) % ITEMS}" for step in range(steps)]


def views_of(visitor_id, items):
    now, who = time.time() - 1, {"type": "view", "visitor_id": visitor_id}
    return [
        who | {"id": f"{visitor_id}.{step}", "item_id": item, "timestamp": now + step / 100}
        for step, item in enumerate(items)
    ]


class Traffic:
    def __init__(self, rig, seed):
        self._rig, self._seed, self._stopping = rig, seed, threading.Event()
        self.accepted = set()  # the ids of the events that Trodden or Kafka has confirmed
        self.asked, self.failed = 0, 0  # calls of /v1/recommend
        self.partitions, self.replayed = PARTITIONS, 0
        self.gates = [threading.Lock() for _ in range(3)]  # holding all stops the live traffic
        self._threads = [
            threading.Thread(target=self._keep, args=job, daemon=True)
            for job in zip([self._browse, self._report, self._stray], self.gates, strict=True)
        ]

    def start(self):
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _keep(self, visit, gate):
        random = Random(f"{self._seed} {visit.__name__}")
        for number in count():
            with gate:
                visit(random, f"{visit.__name__[1:]}-{number}")
            if self._stopping.wait(0.01 if visit == self._browse else 0.5):
                return

    def _post(self, path, body):
        """The answer, or None if the request failed."""
        web = HTTPConnection("127.0.0.1", self._rig.port, timeout=20)
        with suppress(OSError, HTTPException), closing(web):
            web.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {KEYS.secret}"})
            response = web.getresponse()
            if response.status < 300:
                return json.load(response)
        return None

    def _browse(self, random, name):
        for view in views_of(name, walk(random)):
            request = {field: view[field] for field in ("id", "visitor_id", "item_id")}
            while view["id"] not in self.accepted and not self._stopping.wait(0.1):
                answer = self._post("/v1/recommend", request)
                self.asked += 1
                self.failed += answer is None
                if answer and answer["recorded"]:
                    self.accepted.add(view["id"])

    def _report(self, random, name):
        views = [it for number in range(12) for it in views_of(f"{name}-{number}", walk(random))]
        while not self._post("/v1/events", views):
            if self._stopping.wait(0.5):
                return
        self.accepted.update(view["id"] for view in views)

    def _stray(self, random, name):
        views = [it for number in range(3) for it in views_of(f"{name}-{number}", walk(random, 3))]
        batches = defaultdict(list)
        for view in views:
            partition = Partition(Topic.EVENTS, random.randrange(self.partitions))
            batches[partition].append((None, json.dumps(view).encode(), ()))
        with suppress(*OUTAGES):
            self.send(batches)
            self.accepted.update(view["id"] for view in views)

    def send(self, batches):
        async def send():
            async with asyncio.timeout(10), producing(self._rig.site) as producer:
                return await producer.send(batches)

        return asyncio.run(send())

    def replay(self, events, seconds):
        """Replay a new log at a speed that takes these seconds, again and again until it ends."""
        first, path, ids = self.replayed, self._rig.home / "log.csv", []
        random = Random(f"{self._seed} {first}")
        with path.open("w") as log:
            log.write("timestamp,visitor_id,item_id,id\n")
            for start in range(first, first + events, _CROWD * STEPS):
                walks = {f"past-{start + number}": walk(random) for number in range(_CROWD)}
                for step in range(STEPS):
                    when = 1_600_000_000 + (start // _CROWD + step) * _PAUSE
                    for who, items in walks.items():
                        ids.append(f"{who}.{step}")
                        log.write(f"{when},{who},{items[step]},{ids[-1]}\n")
        while not self._stopping.is_set():
            process = self._rig.fork(
                "replay", path, "--json", "--speed", events / _CROWD * _PAUSE / seconds
            )
            process.join()
            if process.exitcode == 0:
                break
            time.sleep(1)
            with suppress(*OUTAGES):  # or the faults would go without a replay until it lapses
                self._rig.redis.delete(f"{self._rig.site.name}:lock:replay")
        self.accepted.update(ids)
        self.replayed += len(ids)
