"""Roles on somebody else's Redis: it starts late, never syncs, fails over and fills up."""

import json
import signal
from contextlib import closing

import pytest
from msgspec.structs import replace
from redis import Redis

from tests.streams.running import (
    client,
    eventually,
    is_up,
    records,
    settled,
    start_role,
    status,
    trodden,
    values,
    with_database,
)
from trodden.streams.config.site import Site
from trodden.streams.jobs.purging import rewrite_append_only_file
from trodden.streams.jobs.snapshot import take_snapshot
from trodden.streams.local.children import Child, Children
from trodden.streams.local.ports import free_ports, is_open
from trodden.streams.local.programs import installed
from trodden.streams.store.kafka.topics import Topic, delete_before, fetch_offsets
from trodden.streams.store.replica import load_replica

# As on a managed Redis, which has no CONFIG, BGREWRITEAOF, DEBUG, SAVE, KEYS or FLUSHALL.
MANAGED = """
bind 127.0.0.1
port {port}
unixsocket {port}
dbfilename {port}.rdb
save ""
repl-diskless-sync-delay 0
user default on nopass ~* &* +@all -@admin -@dangerous -waitaof +info
user provider on >provider ~* &* +@all
masteruser provider
masterauth provider
"""


class Pair:
    """A primary and its replica. Their one address is a link to the socket of either."""

    def __init__(self, children, home):
        self._link, self.url = home / "link", f"unix://{home}/link"
        self.ports = free_ports([0, 0])
        login = {"username": "provider", "password": "provider"}
        self.first, self.second = (Redis("127.0.0.1", port, **login) for port in self.ports)
        for port in self.ports:
            (home / f"{port}.conf").write_text(MANAGED.format(port=port))
            command = [installed().redis_server, f"{port}.conf"]
            children.start(Child(str(port), command, folder=home, log=home / "redis.log"))
        eventually(lambda: all(map(is_open, self.ports)))

    def follow(self, primary):
        """Have the other one replicate that one, and wait until it holds all that it does."""
        servers = self.first, self.second
        servers[1 - primary].replicaof("127.0.0.1", self.ports[primary])
        written = str(servers[primary].incr("written")).encode()
        eventually(lambda: servers[primary].wait(1, 100))
        eventually(lambda: servers[1 - primary].get("written") == written)

    def point_at(self, number):
        (draft := self._link.with_suffix(".new")).symlink_to(str(self.ports[number]))
        draft.replace(self._link)


@pytest.fixture
def pair(tmp_path_factory):
    with closing(Children()) as children:
        pair = Pair(children, tmp_path_factory.mktemp("pair"))
        with pair.first, pair.second:
            yield pair


def start(children, site, log, *arguments):
    return start_role(children, site, *arguments, name=log.name, log=log)


def probes(port):
    with client(port, key=None) as role:
        return role.get("/healthz").status_code, role.get("/readyz").status_code


def test_the_roles_wait_for_a_managed_redis_and_follow_its_failovers(
    pair, site, children, tmp_path
):
    def view(item, visitor="v"):
        answer = web.post("/v1/recommend", json={"visitor_id": visitor, "item_id": item})
        assert answer.json()["recorded"]

    def has_learned(items, views):
        """Those are the items of the visitor v, the latest first."""
        eventually(lambda: web.get("/readyz").is_success)
        eventually(lambda: with_database(site, lambda it: it.fencing_token()))
        eventually(lambda: settled(site).applied >= views)  # a view may be in the old inbox
        assert web.get("/v1/visitors/v").json()["states"][0]["history"] == list(items)
        assert with_database(site, load_replica).model.tables.ticks[0] == views
        slates = {it.value for it in records(site, Topic.RECOMMENDATIONS)}
        assert len(slates) == len({json.loads(it)["slate_id"] for it in slates}) == views

    site, [port, *probed] = replace(site, redis=pair.url), free_ports([0, 0, 0])
    roles = dict(zip(("serve", "worker", "jobs"), [port, *probed], strict=True))
    for role, its_port in roles.items():
        start(children, site, tmp_path / role, role, "--port", str(its_port))
    pair.follow(0)
    for role in roles:
        eventually(lambda log=tmp_path / role: "Cannot use Redis" in log.read_text())
    assert not is_open(port)
    assert [probes(it) for it in probed] == [(200, 503)] * 2
    pair.point_at(0)
    eventually(lambda: is_up(port) and [probes(it) for it in probed] == [(200, 200)] * 2)

    with client(port) as web:
        for visitor in "v", "ada", "bob":
            view("a", visitor)
        eventually(lambda: len(values(site, Topic.RECOMMENDATIONS)) == 3)
        assert "no append-only file" in (tmp_path / "worker").read_text()

        # A planned failover, which makes a replica of the old primary.
        pair.first.execute_command("FAILOVER")
        eventually(lambda: pair.second.info("replication")["role"] == "master")
        eventually(lambda: web.get("/readyz").status_code == 503)
        assert "leads to a replica" in trodden("status", **site.environment()).stderr
        pair.point_at(1)
        eventually(lambda: web.get("/readyz").status_code == 200)
        view("b")
        has_learned("ba", 4)
        eventually(lambda: status(site).workers)
        pair.second.delete(vitals := f"{site.name}:watch:vitals")
        eventually(lambda: pair.second.exists(vitals))  # which the jobs role writes
        eventually(lambda: len(pair.first.client_list()) == 2)  # its primary, and this test

        # One to a replica that lacks a view and an erasure. The old primary still takes writes.
        with_database(site, take_snapshot)
        pair.follow(1)
        pair.first.replicaof("no", "one")
        view("c")
        web.delete("/v1/visitors/ada").raise_for_status()
        settled(site)
        assert pair.first.keys("*:ada")
        pair.point_at(0)
        view("d")
        eventually(lambda: len(pair.second.client_list()) == 1)
        has_learned("dcba", 6)
        assert not pair.first.keys("*:ada")

        # One to a copy from before both snapshots. Kafka has lost the first views and an erasure.
        with_database(site, take_snapshot)
        pair.follow(0)
        pair.second.replicaof("no", "one")
        web.delete("/v1/visitors/bob").raise_for_status()
        settled(site)
        for partition, end in fetch_offsets(site).ends.items():
            if partition.topic is Topic.EVENTS and end:
                delete_before(site, partition, end)
        for item in "ef":
            view(item)
            settled(site)
            with_database(site, take_snapshot)
        view("g")
        assert pair.second.keys("*:bob")
        pair.point_at(1)
        eventually(lambda: len(pair.first.client_list()) == 1)
        has_learned("gfedcba", 9)
        assert "gone back to an old copy" in (tmp_path / "worker").read_text()
        assert not pair.second.keys("*:bob")

        assert pair.first.acl_log() == pair.second.acl_log() == []  # nothing was refused
        pair.second.config_set("maxmemory", 1)
        assert web.get("/readyz").status_code == 503
    assert not children.dead()


@pytest.mark.parametrize(
    ("fsync", "allowed", "warning"),
    [
        ("no", "+config +waitaof", "Set appendfsync to always"),
        ("no", "+waitaof", "Set appendfsync to always"),
        ("always", "+config", "refuses WAITAOF"),
    ],
)
def test_a_disk_that_cannot_be_waited_for_is_not(
    pair, caplog, monkeypatch, fsync, allowed, warning
):
    monkeypatch.setattr("trodden.streams.store.redis.database._FSYNC_WAIT", 50)
    pair.point_at(0)
    pair.first.config_set("appendonly", "yes", "appendfsync", fsync)
    pair.first.execute_command("ACL", "SETUSER", "default", *allowed.split())
    site = Site("shop", "", pair.url)

    with_database(site, rewrite_append_only_file)
    assert "keeps what was deleted" in caplog.text
    assert with_database(site, lambda database: database.reach_disk())
    assert warning in caplog.text


def test_a_role_waits_for_kafka_until_it_is_stopped(site, children, tmp_path):
    [closed, port], log = free_ports([0, 0]), tmp_path / "jobs"
    site = replace(site, kafka=f"127.0.0.1:{closed}")
    role = start(children, site, log, "jobs", "--port", str(port))
    eventually(lambda: "Trying again" in log.read_text())
    role.send_signal(signal.SIGTERM)
    assert role.wait(30) == 0
    assert f"Cannot use Kafka at 127.0.0.1:{closed}" in log.read_text()
