"""Runs Kafka and Redis on loopback, with their data in a folder."""

import base64
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from redis import Redis, RedisError

from trodden.models.errors import ServiceError
from trodden.streams.config.site import Site
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import LOOPBACK, free_ports, is_open
from trodden.streams.local.programs import Programs, installed

_KAFKA_PROPERTIES = """\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller}
advertised.listeners=PLAINTEXT://{host}:{port}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{host}:{controller}
log.dirs=kafka
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
# With no second replica, only the disk can keep an acknowledged event through a power cut.
log.flush.interval.messages=1
# Or most of those flushes would have two indexes to write as well.
log.index.interval.bytes=65536
# How long a killed broker's registration keeps its successor out.
broker.session.timeout.ms=2000
broker.heartbeat.interval.ms=500
"""
JAVA_OPTIONS = [
    "-Xms128m",  # a larger first heap only fills with garbage
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler costs a small machine more than it gives
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
]


class _Ports(msgspec.Struct):
    kafka: int = 0
    controller: int = 0
    redis: int = 0


def start_servers(children: Children, home: Path, wanted: Site) -> Site:
    """Start whichever server `wanted` has no address for, and return when it answers."""
    if wanted.kafka and wanted.redis:
        return wanted
    programs, ports = installed(), _choose_ports(home / "ports.json")
    site = Site(
        wanted.name,
        kafka=wanted.kafka or f"{LOOPBACK}:{ports.kafka}",
        redis=wanted.redis or f"redis://{LOOPBACK}:{ports.redis}/0",
        access=wanted.access,
    )
    if not wanted.redis:
        children.start(_redis(programs, home, ports.redis))
    if not wanted.kafka:
        children.start(_kafka(children, programs, home, ports))
        wait_for(children, lambda: is_open(ports.kafka))
    if not wanted.redis:
        wait_for(children, lambda: _has_loaded(site.redis))
    return site


def wait_for(children: Children, ready: Callable[[], bool]) -> None:
    """Wait for as long as no child dies."""
    while not ready():
        for child in children.dead():
            raise _failure(child)
        time.sleep(0.05)


def _failure(child: Child) -> ServiceError:
    if child.log is None:
        return ServiceError(f"{child.name} could not start.")
    tail = child.log.read_text(errors="replace")[-1500:]
    return ServiceError(f"{child.name} could not start. {child.log} ends with:\n{tail}")


def _choose_ports(saved: Path) -> _Ports:
    """The same as last time if they are free, so that a site's own clients can keep theirs."""
    last = _Ports()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        last = msgspec.json.decode(saved.read_bytes(), type=_Ports)
    ports = _Ports(*free_ports(msgspec.structs.astuple(last)))
    saved.write_bytes(msgspec.json.encode(ports))
    return ports


def _fresh_log(home: Path, name: str) -> Path:
    log = home / f"{name}.log"
    if log.exists():
        log.replace(home / f"{name}.previous.log")
    return log


def _redis(programs: Programs, home: Path, port: int) -> Child:
    (home / "redis").mkdir(exist_ok=True)
    options = {
        "bind": LOOPBACK,
        "port": str(port),
        "dir": "redis",
        "appendonly": "yes",
        "appendfsync": "always",
        "auto-aof-rewrite-min-size": "256mb",
        "save": "",
    }
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    return Child(
        "Redis", [programs.redis_server, *words], folder=home, log=_fresh_log(home, "redis")
    )


def _has_loaded(url: str) -> bool:
    with suppress(RedisError), Redis.from_url(url) as redis:
        return bool(redis.ping())
    return False


def _kafka(children: Children, programs: Programs, home: Path, ports: _Ports) -> Child:
    properties, log = "kafka.properties", _fresh_log(home, "kafka")
    (home / properties).write_text(
        _KAFKA_PROPERTIES.format(host=LOOPBACK, port=ports.kafka, controller=ports.controller)
    )
    java: list[str | Path] = [programs.java, *JAVA_OPTIONS, "-cp", programs.classpath]
    if not (home / "kafka/meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", properties]
        formatting = Child("Kafka", [*java, *tool], folder=home, log=log)
        if children.spawn(formatting).wait():
            raise _failure(formatting)
    return Child("Kafka", [*java, "kafka.Kafka", properties], folder=home, log=log)
