"""Roles on somebody else's Redis: it starts late, never syncs, fails over and fills up."""

import signal
from contextlib import closing, suppress

import pytest
from msgspec.structs import replace
from redis import Redis, RedisError

from tests.streams.running import (
    TRODDEN,
    client,
    environment,
    eventually,
    settled,
    status,
    trodden,
    values,
    with_database,
)
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import free_ports, is_open
from trodden.streams.local.programs import installed
from trodden.streams.store.kafka.topics import Topic


class Pair:
    """A primary and its replica. Their one address is a link to the socket of either."""

    def __init__(self, children, home):
        self._link, self.url = home / "link", f"unix://{home}/link"
        self.ports = free_ports([0, 0])
        self.first, self.second = (Redis("127.0.0.1", port) for port in self.ports)
        for port, role in zip(self.ports, ["no one", f"127.0.0.1 {self.ports[0]}"], strict=True):
            options = f"--bind 127.0.0.1 --port {port} --unixsocket {port} --replicaof {role}"
            options += f" --appendonly yes --appendfsync no --appenddirname {port}.aof"
            command = [
                installed().redis_server,
                *options.split(),
                "--repl-diskless-sync-delay",
                "0",
            ]
            children.start(Child(str(port), command, folder=home, log=home / "redis.log"))
        eventually(self._is_in_sync)

    def _is_in_sync(self):
        with suppress(RedisError):
            return self.second.info("replication")["master_link_status"] == "up"
        return False

    def point_at(self, number):
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(str(self.ports[number]))


@pytest.fixture
def pair(tmp_path_factory):
    with closing(Children()) as children:
        pair = Pair(children, tmp_path_factory.mktemp("pair"))
        with pair.first, pair.second:
            yield pair


def start(children, site, log, *arguments):
    variables = environment(**site.environment())
    return children.start(Child(log.name, [*TRODDEN, *arguments], variables, log=log))


def test_the_roles_wait_for_redis_and_follow_it_through_a_failover(pair, site, children, tmp_path):
    def view(item):
        return web.post("/v1/recommend", json={"visitor_id": "v", "item_id": item}).json()

    site, [port] = replace(site, redis=pair.url), free_ports([0])
    roles = ["worker"], ["jobs"], ["serve", "--port", str(port)]
    for role in roles:
        start(children, site, tmp_path / role[0], *role)
    for role in roles:
        eventually(lambda log=tmp_path / role[0]: "Cannot use Redis" in log.read_text())
    assert not is_open(port)
    pair.point_at(0)
    eventually(lambda: is_open(port))

    with client(port) as web:
        assert view("a")["recorded"]
        eventually(lambda: len(values(site, Topic.RECOMMENDATIONS)) == 1)
        assert "Set appendfsync to always" in (tmp_path / "worker").read_text()

        pair.first.execute_command("FAILOVER")
        eventually(lambda: pair.second.info("replication")["role"] == "master")
        eventually(lambda: web.get("/readyz").status_code == 503)
        assert "leads to a replica" in trodden("status", **site.environment()).stderr
        pair.point_at(1)
        eventually(lambda: web.get("/readyz").status_code == 200)
        assert view("b")["recorded"]
        assert settled(site).applied == 2
        assert len({it["slate_id"] for it in values(site, Topic.RECOMMENDATIONS)}) == 2
        eventually(lambda: status(site).workers)
        pair.second.delete(vitals := f"{site.name}:watch:vitals")
        eventually(lambda: pair.second.exists(vitals))  # which the jobs role writes
        eventually(lambda: len(pair.first.client_list()) == 2)  # its primary, and this test

        pair.second.config_set("maxmemory", 1)
        assert web.get("/readyz").status_code == 503
    assert not children.dead()


def test_a_redis_that_neither_syncs_nor_says_so_is_not_waited_for(pair, site):
    pair.point_at(0)
    pair.first.execute_command("ACL", "SETUSER", "default", "-config")
    assert with_database(replace(site, redis=pair.url), lambda database: database.reach_disk())


def test_a_role_waits_for_kafka_until_it_is_stopped(site, children, tmp_path):
    [closed], log = free_ports([0]), tmp_path / "jobs"
    role = start(children, replace(site, kafka=f"127.0.0.1:{closed}"), log, "jobs")
    eventually(lambda: "Trying again" in log.read_text())
    role.send_signal(signal.SIGTERM)
    assert role.wait(30) == 0
    assert f"Cannot use Kafka at 127.0.0.1:{closed}" in log.read_text()
