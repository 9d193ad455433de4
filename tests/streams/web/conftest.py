import shutil
from contextlib import closing, suppress

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.streams.running import KEYS, REAL_WAITS, client, eventually, serving, start_role, trodden
from tests.streams.web.host import Host
from trodden.streams.local.children import Children
from trodden.streams.local.ports import free_ports

# The shell has Chromium's engine without its windows, and opens a page in a fraction of the time.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(new_site):
    return new_site()


@pytest.fixture(scope="module")
def settings():
    """Half the searches explore, so that evidence comes quickly."""
    return {"TRODDEN_REWARDS": "Sign up=4", "TRODDEN_QTP_EXPLORATION": "0.5"}


@pytest.fixture(scope="module")
def web(site, catalog_file, settings):
    """A client of the shop's service, with the secret key."""
    [port] = free_ports([0])

    def knows_the_catalogue():
        with suppress(httpx.TransportError):
            slate = web.post("/v1/recommend", json={"item_id": "a", "explain": True})
            found = web.post("/v1/search", json={})
            scores = [it["score"] for it in slate.json().get("items", [])]
            return found.json().get("count") == 400 and any(scores[:1])

    with closing(Children()) as children, client(port) as web:
        start_role(children, site, "worker", **settings)
        start_role(children, site, "serve", "--port", port, **settings)
        loaded = trodden("catalog", "load", catalog_file, **site.environment())
        assert loaded.stdout == "Loaded 400 items.\n"
        eventually(knows_the_catalogue)
        yield web


@pytest.fixture(scope="module")
def impatient(web, site, settings):
    """A client of a second web role, which gives up on a server as soon as a site's does."""
    with closing(Children()) as children, serving(children, site, **settings, **REAL_WAITS) as it:
        yield it


@pytest.fixture(scope="module")
def public(web):
    with client(web.base_url.port, KEYS.publishable) as public:
        yield public


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="module")
def browser(chromium):
    return chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with closing(browser.new_context()) as context:
        context.set_default_timeout(20_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def caching_browser(chromium):
    """With the back/forward cache, which both Playwright and the shell turn off."""
    return chromium.launch(
        executable_path=CHROMIUM,
        args=["--enable-bfcache"],
        ignore_default_args=["--disable-back-forward-cache"],
    )


@pytest.fixture
def tab(caching_browser):
    """A page in which no error may go uncaught, nor in any other of its context."""
    errors = []
    with closing(caching_browser.new_context()) as context:
        context.set_default_timeout(20_000)
        context.on("weberror", lambda it: errors.append(it.error))
        yield context.new_page()
    assert errors == []


@pytest.fixture
def host(public):
    with closing(Host(public, KEYS)) as host:
        yield host
