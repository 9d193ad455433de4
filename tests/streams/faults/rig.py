"""Real servers and roles that can be killed, and that come back."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

from redis import Redis

from tests.streams.running import environment, eventually, with_database
from trodden.streams.config.site import Site
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import LOOPBACK, free_ports, is_open
from trodden.streams.local.programs import installed
from trodden.streams.local.servers import JAVA_OPTIONS, start_servers
from trodden.streams.store.kafka.clients import administering
from trodden.streams.store.kafka.topics import Topic, fetch_offsets
from trodden.streams.store.outages import OUTAGES
from trodden.streams.store.redis.checkpoint import lag

SERVER_TIMEOUT = 600  # seconds for anything, on a machine that may be very busy

_BROKER = """\
process.roles=broker,controller
node.id={node}
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller}
advertised.listeners=PLAINTEXT://{host}:{port}
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
log.dirs=broker-{node}
log.segment.bytes=16777216
auto.create.topics.enable=false
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
broker.session.timeout.ms=6000
broker.heartbeat.interval.ms=1000
"""


class Cluster:
    """Three Kafka brokers, each also a controller."""

    def __init__(self, children, home):
        self._children, self._home, self._processes = children, home, {}
        ports, programs = free_ports([0] * 6), installed()
        self._ports, controllers = ports[:3], ports[3:]
        self._java = [programs.java, *JAVA_OPTIONS, "-cp", programs.classpath]
        self.address = ",".join(f"{LOOPBACK}:{port}" for port in self._ports)
        voters = ",".join(f"{node}@{LOOPBACK}:{port}" for node, port in enumerate(controllers))
        for node, (port, controller) in enumerate(zip(self._ports, controllers, strict=True)):
            names = {"node": node, "host": LOOPBACK, "port": port, "controller": controller}
            (home / f"{node}.properties").write_text(_BROKER.format(**names, voters=voters))
            tool = [
                "kafka.tools.StorageTool",
                "format",
                "--cluster-id=VHJvZGRlbiBmYXVsdHMhIQ",
                "-c",
            ]
            assert children.spawn(self._child(node, *tool)).wait() == 0
        self.start(0, 1, 2)

    def _child(self, node, *words):
        command, log = [*self._java, *words, f"{node}.properties"], self._home / f"{node}.log"
        return Child(f"Broker {node}", command, folder=self._home, log=log)

    def start(self, *nodes):
        for node in nodes:
            self._processes[node] = self._children.start(self._child(node, "kafka.Kafka"))
        eventually(lambda: all(map(is_open, self._ports)), SERVER_TIMEOUT)

    def kill(self, *nodes):
        for node in nodes:
            self._processes[node].kill()
        for node in nodes:
            self._children.stop(f"Broker {node}")


class Rig:
    def __init__(self, home, workers, kafka=None):
        """Without the address of a Kafka, it starts a cluster of its own."""
        self.home, self.children = home, Children()
        self.cluster = None if kafka else Cluster(self.children, home)
        self.site = Site(f"faults-{os.getpid()}", kafka or self.cluster.address, "")
        self.start_redis()
        self.redis, [self.port] = Redis.from_url(self.site.redis), free_ports([0])
        self.workers = [f"worker {number}" for number in range(workers)]
        self.roles, self.exits = {}, Counter()  # `exits` counts those that nobody caused
        self._kept, self._lock = {}, threading.RLock()
        self._forks = multiprocessing.get_context("forkserver")  # a start takes no CPU time
        self._forks.set_forkserver_preload(["tests.streams.faults.traps"])

    def start_roles(self):
        if self.cluster:  # or the topics would have fewer replicas
            eventually(lambda: self.retrying(self._brokers) == 3, SERVER_TIMEOUT)
        self.retrying(lambda: fetch_offsets(self.site))
        self.start("web", "serve", "--port", self.port)
        self.start("jobs", "jobs")
        for name in self.workers:
            self.start(name, "worker")

    def _brokers(self):
        with administering(self.site) as admin:
            return len(admin.describe_cluster()["brokers"])

    def start_redis(self):
        self.site = start_servers(
            self.children, self.home, Site(self.site.name, self.site.kafka, "")
        )
        with Redis.from_url(self.site.redis) as redis:
            self._redis_pid = redis.info("server")["process_id"]
            redis.config_set("auto-aof-rewrite-min-size", "64mb")

    def kill_redis(self):
        os.kill(self._redis_pid, signal.SIGKILL)
        self.children.stop("Redis")

    def fork(self, *arguments, **settings):
        from tests.streams.faults.traps import run_role

        variables = environment(**self.site.environment(), **settings)
        call = [*map(str, arguments)], variables, self.home
        with self._lock:
            process = self._forks.Process(target=run_role, args=call, daemon=True)
            process.start()
        return process

    def start(self, name, *arguments, **settings):
        """Start a role, and again whenever it ends before it is released."""
        with self._lock:
            self.roles[name], self._kept[name] = self.fork(*arguments, **settings), arguments

    def keep(self, name, *arguments):
        self._kept[name] = arguments

    def release(self, name):
        with self._lock:
            self._kept.pop(name, None)
            return self.roles[name]

    def kill(self, name):
        process = self.release(name)
        process.kill()
        process.join()

    def revive(self):
        with self._lock:
            for name, arguments in list(self._kept.items()):
                if not self.roles[name].is_alive():
                    self.exits[arguments[0]] += 1
                    self.start(name, *arguments)

    def spring(self, name, step, sent=""):
        """Lay a trap in a role, and wait until it springs. The role is then released."""
        process, arguments, trap = self.release(name), name.split()[0], self.home / "trap"
        while True:
            trap.write_text(f"{step}:{sent}")
            laid = trap.rename(self.home / f"trap-{process.pid}")
            eventually(lambda: not (process.is_alive() and laid.exists()), SERVER_TIMEOUT)  # noqa: B023
            if not laid.exists():
                return process
            self.exits[arguments] += 1
            self.roles[name] = process = self.fork(arguments, HASTY="")

    def retrying(self, work):
        """Return what `work` does as soon as the servers allow it."""

        def attempt():
            with suppress(*OUTAGES):
                return [work()]
            time.sleep(0.5)
            return None

        return eventually(attempt, SERVER_TIMEOUT)[0]

    def catch_up(self, topics=(Topic.EVENTS,)):
        """Wait until the workers have applied all that these topics hold now."""
        seen = self.retrying(lambda: fetch_offsets(self.site))
        ends = {partition: end for partition, end in seen.ends.items() if partition.topic in topics}

        async def wait(database):
            async with asyncio.timeout(SERVER_TIMEOUT):
                while (
                    any((await lag(database, seen.topic_ids, ends)).values())
                    or not await database.fencing_token()
                ):
                    await asyncio.sleep(0.1)

        self.retrying(lambda: with_database(self.site, wait))

    def drain(self, topics):
        """Wait until these topics are applied and answered, with all that is forwarded in them."""
        for _ in range(2):
            eventually(lambda: not self.redis.xlen(f"{self.site.name}:inbox"), SERVER_TIMEOUT)
            self.catch_up(topics)
            outboxes = [f"{self.site.name}:outbox:{topic}/*" for topic in topics]
            keys = [key for pattern in outboxes for key in self.redis.keys(pattern)]
            eventually(lambda: not any(map(self.redis.xlen, keys)), SERVER_TIMEOUT)  # noqa: B023

    def close(self):
        for name in list(self.roles):
            self.kill(name)
        self.redis.close()
        self.children.close()
