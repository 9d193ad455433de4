"""Runs Trodden as its users do, and looks at the topics with a client of its own."""

import asyncio
import atexit
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock
from unittest.mock import patch

import httpx
import psutil
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from redis import Redis

from tests.streams.forking import client as forking
from trodden.streams.admin.status import read_status
from trodden.streams.config.secrets import ApiKeys
from trodden.streams.config.settings import Learning
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import free_ports
from trodden.streams.local.servers import wait_for
from trodden.streams.recovery.recover import recover
from trodden.streams.store.kafka.erasures import Erasures
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.redis.checkpoint import Lease
from trodden.streams.store.redis.database import connected

KEYS = ApiKeys("the secret key of the tests")
TRODDEN = [sys.executable, "-m", "trodden.streams.cli"]
PATIENT = str(Path(__file__).with_name("patient"))  # see the file in it
REAL_WAITS = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}

_starting = Lock()


def environment(**settings):
    inherited = {name: text for name, text in os.environ.items() if "TRODDEN_" not in name}
    path = os.pathsep.join(filter(None, [PATIENT, inherited.get("PYTHONPATH")]))
    return inherited | {"TRODDEN_ADMIN_KEY": KEYS.secret, "PYTHONPATH": path} | settings


def client(port, key=KEYS.secret):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    options = {"trust_env": False, "timeout": 30, "verify": False}  # so it loads no certificates
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, **options)


def is_up(port):
    """An open port does not tell: a web role opens and closes its own before it starts."""
    with suppress(httpx.TransportError), client(port) as web:
        return web.get("/healthz").is_success


def can_fork(settings):
    """Any other variable than Trodden's own may be for Python, or be read by an import."""
    return sys.platform == "linux" and all(name.startswith("TRODDEN_") for name in settings)


def fork_server():
    """Its address. The first call starts it."""
    with _starting:
        return _start_fork_server()


@cache
def _start_fork_server():
    folder, children = Path(mkdtemp()), Children()
    atexit.register(shutil.rmtree, folder)
    atexit.register(children.close)
    command = [sys.executable, "-m", "tests.streams.forking.server", address := folder / "socket"]
    children.start(Child("The fork server", command, environment(), Path(__file__).parents[2]))
    wait_for(children, address.exists)
    return str(address)


def command_for(settings=()):
    """What stands for the word `trodden`."""
    if can_fork(settings):
        return [sys.executable, "-I", "-S", forking.__file__, fork_server()]
    return TRODDEN


def trodden(*arguments, **settings):
    command = [*command_for(settings), *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 180}
    return subprocess.run(command, env=environment(**settings), **options)


def answer_of(*arguments, **settings):
    done = trodden(*arguments, "--json", **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def start_role(children, site, *arguments, name=None, log=None, **settings):
    words, variables = [*map(str, arguments)], environment(**site.environment(), **settings)
    child = Child(name or words[0], [*TRODDEN, *words], variables, log=log)
    if not can_fork(settings):
        return children.start(child)
    with ExitStack() as stack:
        nothing = stack.enter_context(Path(os.devnull).open()).fileno()
        outputs = [stack.enter_context(log.open("ab")).fileno()] * 2 if log else [1, 2]
        group = children._watchdog.pid
        fork = forking.Fork(fork_server(), words, variables, [nothing, *outputs], group)
        stack.enter_context(patch.object(children, "spawn", return_value=fork))
        return children.start(child)


def serving(children, site, *options, **settings):
    """Start a web role, and return a client once it answers."""
    [port] = free_ports([0])
    start_role(children, site, "serve", "--port", port, *options, **settings)
    eventually(lambda: is_up(port), 300)
    return client(port)


@contextmanager
def frozen(pid):
    (process := psutil.Process(pid)).suspend()
    try:
        yield
    finally:
        process.resume()


def eventually(probe, seconds=60):
    began = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, "it did not happen in time"
        time.sleep(min(0.05 + waited / 4, 0.4))  # a probe takes CPU time from what it waits for
    return found


def status(site):
    with ThreadPoolExecutor(1) as thread:  # Playwright keeps an event loop running in this one
        return thread.submit(asyncio.run, read_status(site)).result()


def settled(site):
    """The status, once all that is in the input topics has been applied and published."""

    def probe():
        now = status(site)
        return not any(now.lag.values()) and not now.unsent and now

    eventually(probe)
    return eventually(probe)  # what was forwarded during the first look is in the second


def with_database(site, work):
    async def run():
        async with connected(site) as database:
            return await work(database)

    return asyncio.run(run())


async def leased(database, partitions, topic_id="id"):
    """A claim of the test's own, in place of a worker's."""
    lease = Lease(database, dict.fromkeys(Topic, topic_id), await recovered(database))
    await lease.take(partitions)
    return lease


async def recovered(database):
    return await recover(database, Learning(), Erasures())


def event(visitor_id, item_id, event_id=None, **fields):
    core = {"id": event_id or f"{visitor_id}-{item_id}", "type": "view", "visitor_id": visitor_id}
    return core | {"item_id": item_id, "timestamp": time.time()} | fields


def produce(site, topic, values, **options):
    with closing(KafkaProducer(bootstrap_servers=site.kafka)) as producer:
        for value in values:
            if isinstance(value, dict):
                key, value = value["visitor_id"].encode(), json.dumps(value).encode()
            else:
                key = b"key"
            producer.send(topic.of(site), value, key, **options)
        producer.flush()


def records(site, topic):
    options = {"fetch_max_wait_ms": 20, "check_crcs": False}  # which it would compute in Python
    with closing(KafkaConsumer(bootstrap_servers=site.kafka, **options)) as consumer:
        numbers = consumer.partitions_for_topic(topic.of(site))
        partitions = [TopicPartition(topic.of(site), number) for number in numbers]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, found = consumer.end_offsets(partitions), []
        while any(consumer.position(partition) < ends[partition] for partition in partitions):
            found += [record for batch in consumer.poll(100, 10_000).values() for record in batch]
    return found


def redis_files(site):
    """All that Redis has on disk. Its base file is compressed, which may hide a repeated name."""
    with Redis.from_url(site.redis) as redis:
        folder = Path(redis.config_get("dir")["dir"])
    with suppress(FileNotFoundError):  # a rewrite has just ended
        return b"".join(it.read_bytes() for it in folder.rglob("*") if it.is_file())
    return redis_files(site)


def values(site, topic):
    return [json.loads(record.value) for record in records(site, topic)]
