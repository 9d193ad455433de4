"""Sends HTTP requests: as fast as they are answered, or at given times whatever the answers."""

import json
import multiprocessing
import re
import select
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np

from benchmarks.speed.service import KEY
from trodden.streams.files.logs.log import scan_log
from trodden.streams.local.ports import LOOPBACK

_MOST_CONNECTIONS = 500
_LENGTH = re.compile(rb"(?is)content-length: (\d+).*?\r\n\r\n")


def views_in(log):
    return (event for event in events_in(log) if event.item_id)


def events_in(log):
    return (event for part in scan_log(log).parts() for batch in part.batches() for event in batch)


def recommend_bodies(log, most=200_000):
    views = islice(events_in(log), most)
    return [json.dumps({"visitor_id": it.visitor_id, "item_id": it.item_id}) for it in views]


class Load(NamedTuple):
    requests: int
    per_second: float
    p99: float  # milliseconds


def closed_loop(port, path, bodies, connections, seconds):
    """By wrk, which is written in C so that it leaves the cores to the server."""
    with NamedTemporaryFile("w") as file:
        print("\n".join(bodies), file=file, flush=True)
        script, url = Path(__file__).with_name("bodies.lua"), f"http://{LOOPBACK}:{port}{path}"
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url]
        done = subprocess.run([*command, "--", file.name, KEY], check=True, capture_output=True)
    requests, microseconds, p99, failures = map(int, done.stdout.splitlines()[-1].split())
    assert not failures, done.stdout
    return Load(requests, requests / microseconds * 1e6, p99 / 1000)


def open_loop(port, path, bodies, rate, until=lambda: False):
    """Return each request's milliseconds from when it was due, and the answers' bodies.

    They are due at random times. `select` sleeps to the microsecond, which event loops do not.
    """
    head = f"POST {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAuthorization: Bearer {KEY}\r\n"
    requests = [f"{head}Content-Length: {len(it)}\r\n\r\n{it}".encode() for it in bodies]
    idle, busy, waits, answers = [_connection(port) for _ in range(32)], {}, [], []
    pauses = np.random.default_rng(0).exponential(1 / rate, len(requests))
    due = (time.perf_counter() + 0.05 + pauses.cumsum()).tolist()[::-1]
    try:
        while busy or due:
            may_send = due and len(busy) < _MOST_CONNECTIONS
            pause = max(due[-1] - time.perf_counter(), 0) if may_send else 1
            for connection in select.select(list(busy), [], [], pause)[0]:
                began, received = busy[connection]
                received += _received(connection)
                if (found := _LENGTH.search(received)) and len(received) >= found.end() + int(
                    found[1]
                ):
                    waits.append(1000 * (time.perf_counter() - began))
                    assert received.startswith(b"HTTP/1.1 2"), received
                    answers.append(bytes(received[found.end() :]))
                    idle.append(connection)
                    del busy[connection]
            if may_send and due[-1] <= time.perf_counter():
                connection = idle.pop(0) if idle else _connection(port)
                connection.sendall(requests[len(requests) - len(due)])
                busy[connection] = due.pop(), bytearray()
                if until():
                    due.clear()
    finally:
        for connection in *idle, *busy:
            connection.close()
    return np.array(waits), answers


@contextmanager
def in_background(port, bodies, rate):
    """Have another process ask for slates meanwhile. The list that this yields gets the waits."""
    context, waits = multiprocessing.get_context("spawn"), []
    ours, theirs = context.Pipe()
    process = context.Process(target=_until_told, args=(theirs, port, bodies, rate), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    yield waits
    ours.send("stop")
    waits.extend(ours.recv())
    process.join()


def _until_told(pipe, port, bodies, rate):
    pipe.send("ready")
    waits, _ = open_loop(port, "/v1/recommend", bodies, rate, pipe.poll)
    assert len(waits) < len(bodies), "the requests ran out"
    pipe.send(waits)


def _connection(port):
    connection = socket.create_connection((LOOPBACK, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def _received(connection):
    data = connection.recv(1 << 16)
    assert data, "the server hung up"
    return data
