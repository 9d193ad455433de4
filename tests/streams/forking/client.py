"""Has server.py run a command. As a script, `client.py ADDRESS` stands in for `trodden`."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress


class Fork:
    """As much of a `subprocess.Popen` as the tests use."""

    def __init__(self, address, arguments, environment, streams=(0, 1, 2), group=None):
        request = {"arguments": arguments, "environment": environment, "group": group}
        request["folder"] = os.path.realpath(os.curdir)
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server.connect(address)
        socket.send_fds(self._server, [json.dumps(request).encode()], streams)
        self.args, self.pid, self.returncode = arguments, int(self._server.recv(16)), None

    def wait(self, timeout=None):
        if self.returncode is None:
            ending = select.poll()
            ending.register(self._server, select.POLLIN)
            if not ending.poll(timeout and timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._server:
                self.returncode = int(self._server.recv(16))
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(Fork(sys.argv[1], sys.argv[2:], dict(os.environ)).wait())
