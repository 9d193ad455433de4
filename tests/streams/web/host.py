"""A site that carries the script. It passes /v1 on to Trodden, and notes or spoils each request."""

import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import httpx

from tests.streams.running import eventually

MANUAL = (Path(__file__).parents[3] / "docs/guides/integrating.md").read_text()
[STUB] = re.findall(r"(?s)<script>.*?</script>", MANUAL)
OWN_CONTENT = "Our own picks"
_PLAIN = f"<div data-trodden><p>{OWN_CONTENT}</p></div>"


class Host(ThreadingHTTPServer):
    """A fault is a function of a request's body and of one that fetches Trodden's response."""

    daemon_threads = False  # so that `close` waits for the requests, which use the client `public`

    def __init__(self, public, keys):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.public, self.keys, self.released = public, keys, Event()
        self.pages, self.faults, self.requests = {}, {}, []
        Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def page(self, item, *, user=None, consent=None, then="", body=_PLAIN):
        """Publish a page that runs `then` before the script has loaded, and return its address."""
        token = user and self.keys.token_for(user)
        data = {"key": self.keys.publishable, "item": item, "user": user, "token": token}
        given = {name: it for name, it in (data | {"consent": consent}).items() if it is not None}
        attributes = " ".join(f'data-{name}="{value}"' for name, value in given.items())
        path = f"/{len(self.pages)}"
        self.pages[path] = f"""<!doctype html>{body}{STUB}
            <script>onpageshow = (event) => (window.restored = event.persisted); {then}</script>
            <script async src="/v1/trodden.js" {attributes}></script>"""
        return f"http://localhost:{self.server_port}{path}"

    def late(self, _, forward):
        self.released.wait()
        return forward()

    def sent(self, **fields):
        return [it for it in self.requests if fields.items() <= it.items()]

    def first(self, **fields):
        return eventually(lambda: self.sent(**fields), seconds=20)[0]


def unavailable(*_):
    return httpx.Response(502, text="Bad gateway")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/v1/"):
            self._pass_on(None)
        else:
            page = self.server.pages.get(self.path.partition("?")[0], "")
            self._answer(httpx.Response(200, html=page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body | {"route": self.path.removeprefix("/v1/")})
        self._pass_on(body)

    def _pass_on(self, body):
        headers = {it: self.headers.get(it, "") for it in ("Authorization", "Trodden-Token")}

        def forward():
            return self.server.public.request(self.command, self.path, json=body, headers=headers)

        fault = self.server.faults.get(self.path.removeprefix("/v1/"))
        self._answer(fault(body, forward) if fault else forward())

    def _answer(self, response):
        with suppress(ConnectionError):  # the page has stopped waiting
            self.send_response(response.status_code)
            self.send_header("Content-Type", response.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(response.content)

    def log_message(self, *_):
        pass


def visit(page, address):
    """Open the page, and wait for its slate."""
    page.goto(address)
    page.wait_for_selector(".trodden-slate")


def go_back(page):
    """Playwright's own waits for a load, which a restored page does not have."""
    page.go_back(wait_until="commit")
    eventually(lambda: page.evaluate("window.restored !== undefined"))
    return page.evaluate("restored")


def storage(page):
    return page.evaluate("Object.values(localStorage).join()")
