"""Starts `trodden up` or `demo`, and watches it end."""

import subprocess
from contextlib import contextmanager, suppress

import psutil

from tests.streams.running import (
    TRODDEN,
    answer_of,
    client,
    environment,
    eventually,
)
from trodden.streams.config.site import Site
from trodden.streams.local.ports import free_ports


@contextmanager
def stack(command, home, **settings):
    """Yield the process, its site and a client of its API, once it is up."""
    settings |= {"TRODDEN_HOME": str(home), "TRODDEN_ADMIN_KEY": ""}
    [port] = free_ports([0])
    arguments = [*TRODDEN, command, "--port", str(port)]
    with subprocess.Popen(arguments, env=environment(**settings)) as process:
        try:
            eventually(lambda: (home / "up.lock").exists())
            found = answer_of("status", TRODDEN_HOME=str(home))
            with client(port, answer_of("keys", **settings)["secret"]) as web:
                yield (
                    psutil.Process(process.pid),
                    Site(found["site"], found["kafka"], found["redis"]),
                    web,
                )
        finally:
            process.kill()


def assert_all_end(process, signal_number):
    family = process.children(recursive=True)
    process.send_signal(signal_number)
    eventually(lambda: not any(map(is_alive, [process, *family])), seconds=30)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
