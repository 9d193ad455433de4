"""Each public method injects one fault, and returns when its cause is gone."""

import asyncio
import json
import operator
import os
import signal
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle

from aiokafka import AIOKafkaProducer

from tests.streams.faults.rig import SERVER_TIMEOUT
from tests.streams.faults.traffic import views_of, walk
from tests.streams.faults.traps import COMMIT_STEPS, SNAPSHOT_STEPS
from tests.streams.running import eventually
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.kafka.topics import Partition, Topic, delete_before, fetch_offsets

_POISON = [
    b"not json",
    b"\xff\xfe",
    None,
    b'{"a":' + b"[" * 60_000,
    b" " * 400_000,
    b'{"id": "n", "type": "view", "visitor_id": "n", "item_id": "n", "timestamp": NaN}',
    b'{"id": "s", "type": "view", "visitor_id": "\\ud800", "item_id": "s", "timestamp": 1}',
]


class Faults:
    def __init__(self, rig, traffic, verifier, random):
        self._rig, self._traffic, self._verifier, self._random = rig, traffic, verifier, random
        self._commit_steps, self._snapshot_steps = cycle(COMMIT_STEPS), cycle(SNAPSHOT_STEPS)
        self._zombie_steps = cycle(COMMIT_STEPS[::2])
        self.takeovers = []  # seconds, calls of /v1/recommend meanwhile, and how many failed
        self.expired = 0  # records that were deleted before any worker could have seen them

    def _victim(self):
        return self._random.choice(self._rig.workers)

    def _key(self, name):
        return f"{self._rig.site.name}:{name}"

    def worker_killed_in_a_commit(self):
        name = self._victim()
        self._rig.spring(name, next(self._commit_steps), "SIGKILL").join()
        self._rig.start(name, "worker")

    def worker_killed(self):
        """Time how long it takes until each live partition has had a commit of another worker."""
        rig, traffic, name = self._rig, self._traffic, self._victim()

        def positions():
            return rig.redis.hmget(self._key("positions"), [f"events/{it}" for it in range(8)])

        for worker in rig.workers:  # so that none is still starting after an earlier fault
            rig.spring(worker, "after the commit")
            rig.keep(worker, "worker")
        rig.catch_up()
        began, asked, failed = time.monotonic(), traffic.asked, traffic.failed
        rig.kill(name)
        time.sleep(1)  # for any commit that it had sent
        left = positions()
        eventually(lambda: all(map(operator.ne, left, positions())), SERVER_TIMEOUT)
        took = time.monotonic() - began
        self.takeovers.append((took, traffic.asked - asked, traffic.failed - failed))
        rig.start(name, "worker")
        return f"taken over in {took:.1f} s"

    def worker_terminated(self):
        name = self._victim()
        process = self._rig.spring(name, self._random.choice(COMMIT_STEPS), "SIGTERM")
        process.join(SERVER_TIMEOUT)
        assert process.exitcode == 0
        self._rig.start(name, "worker")

    def zombie(self):
        """It wakes in the middle of a commit, after others have gone on with its partitions."""
        name = self._victim()
        process = self._rig.spring(name, next(self._zombie_steps), "SIGSTOP")
        time.sleep(1)
        self._rig.catch_up()
        os.kill(process.pid, signal.SIGCONT)
        self._rig.keep(name, "worker")

    def rebalances(self):
        self._rig.start("worker extra", "worker")
        self._rig.spring("worker extra", "after the commit", "SIGTERM").join(SERVER_TIMEOUT)

    def reply_lost(self):
        name = self._victim()
        self._rig.spring(name, "the reply to a commit")
        self._rig.keep(name, "worker")

    def web_killed(self):
        """Just as it is to send views that it has said are recorded."""
        self._rig.spring("web", "before served views are sent", "SIGKILL").join()
        self._rig.start("web", "serve", "--port", self._rig.port)

    def redis_restarted(self):
        self._rig.kill_redis()
        self._rig.start_redis()

    def redis_loses_a_second(self):
        """Even what it has synced, as in a failover to a replica that was behind."""

        def sizes():
            return {it: it.stat().st_size for it in self._rig.home.glob("redis/*/*.incr.aof")}

        def is_rewriting():
            return self._rig.redis.info("persistence")["aof_rewrite_in_progress"]

        self._rig.redis.config_set("auto-aof-rewrite-percentage", 0)
        eventually(lambda: not is_rewriting() and len(sizes()) == 1, SERVER_TIMEOUT)
        self._rig.catch_up()
        [(file, size)], published = sizes().items(), self._rig.redis.hgetall(self._key("published"))
        time.sleep(1)
        eventually(
            lambda: self._rig.redis.hgetall(self._key("published")) != published, SERVER_TIMEOUT
        )
        self._rig.kill_redis()
        os.truncate(file, size)
        self._rig.start_redis()

    def redis_full(self):
        redis = self._rig.redis

        def refusals():
            return redis.info("errorstats").get("errorstat_OOM", {"count": 0})["count"]

        before = refusals()
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] // 2)
        time.sleep(1.5)
        eventually(lambda: refusals() > before + 5, SERVER_TIMEOUT)
        redis.config_set("maxmemory", 0)

    def redis_wiped(self):
        self._rig.catch_up()
        self._rig.redis.flushall()
        self._rig.catch_up()

    def redis_wiped_and_its_rebuilder_killed(self):
        rig = self._rig
        self.snapshot_taken()
        rig.catch_up()
        rig.redis.flushall()
        eventually(lambda: rig.redis.keys(self._key("active:*")), SERVER_TIMEOUT)
        for name in rig.workers:
            rig.kill(name)
            rig.start(name, "worker")
        rig.catch_up()

    def broker_lost(self):
        node = self._random.randrange(3)
        self._rig.cluster.kill(node)
        time.sleep(1)
        self._rig.catch_up()
        self._rig.cluster.start(node)
        eventually(lambda: self._rig.retrying(self._is_in_sync), SERVER_TIMEOUT)

    def _is_in_sync(self):
        with administering(self._rig.site) as admin:
            partitions = [
                partition for topic in admin.describe_topics() for partition in topic["partitions"]
            ]
        return all(len(partition["isr_nodes"]) == 3 for partition in partitions) or time.sleep(1)

    def kafka_restarted(self):
        self._rig.cluster.kill(0, 1, 2)
        self._rig.cluster.start(0, 1, 2)
        self._rig.catch_up()

    def everything_killed(self):
        rig = self._rig
        for name in list(rig.roles):
            rig.kill(name)
        rig.kill_redis()
        rig.cluster.kill(0, 1, 2)
        rig.start_redis()
        rig.cluster.start(0, 1, 2)
        rig.start_roles()
        rig.catch_up()

    def transaction_aborted(self):
        name, site = f"transaction-{self._random.getrandbits(32)}", self._rig.site
        aborted, committed = (views_of(f"{name}-{it}", walk(self._random)) for it in "ac")

        async def transact():
            options = {"bootstrap_servers": site.kafka.split(","), "transactional_id": name}
            async with AIOKafkaProducer(**options) as producer:
                for views in aborted, committed:
                    await producer.begin_transaction()
                    for view in views:
                        value, key = json.dumps(view).encode(), view["visitor_id"].encode()
                        await producer.send_and_wait(Topic.EVENTS.of(site), value, key)
                    await (
                        producer.abort_transaction
                        if views is aborted
                        else producer.commit_transaction
                    )()

        self._rig.retrying(lambda: asyncio.run(transact()))
        self._traffic.accepted.update(view["id"] for view in committed)

    def poison(self):
        topic = self._random.choice([Topic.EVENTS, Topic.REPLAY])
        batches = {Partition(topic, self._random.randrange(8)): [(None, it, ()) for it in _POISON]}
        self._rig.retrying(lambda: self._traffic.send(batches))

    def partitions_added(self):
        with administering(self._rig.site) as admin:
            admin.create_partitions({Topic.EVENTS.of(self._rig.site): self._traffic.partitions + 1})
        self._traffic.partitions += 1

    @contextmanager
    def _lull(self, *, remade_next=False):
        """No live traffic, and the verifier has read what there was."""
        with ExitStack() as stack:
            for gate in self._traffic.gates:
                stack.enter_context(gate)
            self._rig.drain([Topic.EVENTS])
            self._verifier.read_inputs(["events"], remade_next=remade_next)
            yield

    def retention(self):
        rig, partition = self._rig, Partition(Topic.EVENTS, self._random.randrange(8))
        doomed = [
            (None, json.dumps(it).encode(), ()) for it in views_of("doomed", walk(self._random))
        ]
        with self._lull():
            for name in rig.workers:
                os.kill(rig.roles[name].pid, signal.SIGSTOP)
            time.sleep(0.5)  # for their last fetches to come back empty
            delete_before(rig.site, partition, self._traffic.send({partition: doomed})[partition])
            self.expired += len(doomed)
            for name in rig.workers:
                os.kill(rig.roles[name].pid, signal.SIGCONT)
        rig.catch_up()

    def topic_recreated(self):
        """It is deleted, and the workers make it anew."""
        rig, name = self._rig, Topic.EVENTS.of(self._rig.site)
        with self._lull(remade_next=True):
            old = rig.retrying(lambda: fetch_offsets(rig.site)).topic_ids
            with administering(rig.site) as admin:
                admin.delete_topics([name])
            eventually(
                lambda: rig.retrying(lambda: fetch_offsets(rig.site)).topic_ids != old,
                SERVER_TIMEOUT,
            )
            self._traffic.partitions = 8
        rig.catch_up()

    def _in_a_snapshot(self, step, sent=""):
        self._rig.kill("jobs")
        self._rig.start("jobs", "jobs", HASTY="")
        return self._rig.spring("jobs", step, sent)

    def _restart_jobs(self):
        self._rig.kill("jobs")
        self._rig.start("jobs", "jobs")

    def snapshot_taken(self):
        self._in_a_snapshot("after all snapshots")
        self._restart_jobs()

    def jobs_killed_in_a_snapshot(self):
        self._in_a_snapshot(next(self._snapshot_steps), "SIGKILL").join()
        self._restart_jobs()

    def snapshot_damaged(self):
        self._in_a_snapshot("a chunk on its way")
        self._rig.spring("jobs", "after all snapshots")
        self._restart_jobs()

    def jobs_absent(self):
        """Until the next fault that involves it."""
        self._rig.kill("jobs")
