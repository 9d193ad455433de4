"""Ends this process when the `uv run` that started it is killed, which uv cannot pass on."""

import os
import signal
import threading
import time

import psutil


def end_with_uv() -> None:
    """Any other parent may go: a shell that leaves us running in the background means it."""
    parent = psutil.Process().parent()

    def watch(pid: int) -> None:
        while os.getppid() == pid:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent and parent.name() in ("uv", "uvx"):
        threading.Thread(target=watch, args=[parent.pid], daemon=True).start()
