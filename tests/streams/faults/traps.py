"""The entry point of the harness's roles: `trodden` itself, with traps laid round its steps.

A trap is a file that is named for a process and holds a step and what is to happen there.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from pathlib import Path

from redis.exceptions import ConnectionError as RedisConnectionError

import trodden.streams.admin.undo.rollback
import trodden.streams.jobs.snapshot
import trodden.streams.store.redis.checkpoint
import trodden.streams.web.server
import trodden.streams.worker
from tests.streams.faults.network import enter
from trodden.streams.cli.commands.roles import compile_kernels
from trodden.streams.cli.main import main
from trodden.streams.store.kafka.producer import Producer
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.store.redis.checkpoint import Lease
from trodden.streams.store.redis.database import Database

COMMIT_STEPS = [
    "before the commit",
    "after the commit",
    "after the wait for the disk",
    "after one batch of slates",
    "after all slates",
]
SNAPSHOT_STEPS = ["after one batch of snapshots", "after all snapshots"]

compile_kernels()  # once, in the process from which all roles are forked
gc.freeze()


def run_role(arguments, environment, home, namespace):
    if namespace:
        enter(namespace)
    os.environ.clear()
    os.environ.update(environment)
    with (home / "roles.log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _lay(trap := Path(home, f"trap-{os.getpid()}"))
    if environment.get("TRAP"):  # a command might be past its step before one could be laid
        trap.write_text(environment["TRAP"])
    if "HASTY" in environment:
        trodden.streams.jobs.snapshot.BACKLOG_BYTES = 0
    sys.argv = ["trodden", *arguments]
    main()


def _end_with_parent():
    multiprocessing.parent_process().join()
    os.kill(os.getpid(), signal.SIGKILL)


def _has_a_served_view(batches):
    return any(
        b'"served"' in (value or b"") for records in batches.values() for _, value, _ in records
    )


def _lay(trap):
    def springs(step):
        if not (trap.exists() and trap.read_text().startswith(f"{step}:")):
            return False
        what = trap.read_text().partition(":")[2]
        trap.unlink()
        if what:
            os.kill(os.getpid(), signal.Signals[what])
        return True

    def around(owner, name):
        def replace(wrapper):
            original = getattr(owner, name)
            setattr(owner, name, lambda *args, **named: wrapper(original, *args, **named))

        return replace

    def named(partition):
        return "slates" if partition.topic is Topic.RECOMMENDATIONS else partition.topic

    @around(Lease, "commit")
    async def _(commit, lease, checkpoint):
        springs("before the commit")
        result = await commit(lease, checkpoint)
        springs("after the commit")
        return result

    @around(trodden.streams.store.redis.checkpoint, "run_checked")
    async def _(run_checked, database, *arguments):
        reply = await run_checked(database, *arguments)
        if reply and springs("the reply to a commit"):
            await database.redis.connection_pool.disconnect()
            raise RedisConnectionError("Connection closed by server.")
        return reply

    @around(Database, "reach_disk")
    async def _(reach_disk, *arguments):
        holds = await reach_disk(*arguments)
        springs("after the wait for the disk")
        return holds

    @around(Producer, "_deliver")
    async def _(deliver, producer, partition, batch):
        end = await deliver(producer, partition, batch)
        springs(f"after one batch of {named(partition)}")
        return end

    @around(Producer, "send")
    async def _(send, producer, batches):
        for partition, records in batches.items():
            if partition.topic is Topic.SNAPSHOTS and springs("a chunk on its way"):
                key, value, headers = records[0]
                records[0] = key, value[:-9] + bytes([value[-9] ^ 1]) + value[-8:], headers
        if _has_a_served_view(batches):
            springs("before served views are sent")
        ends = await send(producer, batches)
        if any(named(partition) == "slates" for partition in batches):
            springs("after all slates")
        return ends

    @around(trodden.streams.jobs.snapshot, "write_snapshot")
    async def _(write, *arguments):
        await write(*arguments)
        springs("after all snapshots")

    @around(trodden.streams.admin.undo.rollback, "write_snapshot")
    async def _(write, *arguments):
        springs("before the snapshot of a rollback")
        await write(*arguments)
        springs("after the snapshot of a rollback")
