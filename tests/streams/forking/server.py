"""Loads all of Trodden once, and then forks for each command that client.py asks for.

A new process spends seconds on its imports and on numba's cache. multiprocessing's forkserver
would spare that too, but neither a shell nor several threads at once can use it.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import socket
import sys
import threading
from importlib import import_module
from pathlib import Path

import trodden.streams
from trodden.streams.cli.commands.roles import compile_kernels
from trodden.streams.cli.main import main

NEEDLESS_THREADS = {"jemalloc_bg_thd", "polars-ooc-clea"}  # importing Polars starts them


def load():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as `main` has it, which here would come too late
    gc.disable()
    for module in pkgutil.walk_packages(trodden.streams.__path__, "trodden.streams."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    compile_kernels()
    gc.freeze()
    gc.enable()
    others = (it for it in Path("/proc/self/task").iterdir() if int(it.name) != os.getpid())
    threads = {(it / "comm").read_text().strip() for it in others}
    assert threads <= NEEDLESS_THREADS, f"An import starts {threads}, which a fork would wait for."


def accept(listener):
    """Return in a fork for each connection, and never in the server itself."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so they need not be waited for
    while True:
        connection, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()


def become_the_command(connection):
    """Return in another fork. This one stays to report that one's id, and then how it ended."""
    message, streams, *_ = socket.recv_fds(connection, 1 << 20, 3)
    request = json.loads(message)
    if pid := os.fork():
        try:
            if request["group"]:
                os.setpgid(pid, request["group"])
            connection.send(b"%d" % pid)
            connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv[1:] = request["arguments"]


def run_and_end():
    """As Python would, but for taking each module apart, which costs more than most commands."""
    try:
        main()
    except SystemExit as ending:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending.code or 0)


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        load()
        listener.bind(unready := f"{sys.argv[1]}.new")
        listener.listen()
        Path(unready).rename(sys.argv[1])
        connection = accept(listener)
    with connection:
        become_the_command(connection)
    run_and_end()
