from contextlib import closing, suppress

import httpx
import pytest

from streams.local.children import Children
from streams.local.ports import free_ports
from tests.streams.running import eventually, start_role, trodden


@pytest.fixture(scope="module")
def site(new_site):
    return new_site()


@pytest.fixture(scope="module")
def web(site, catalog_file):
    """A client of the shop's service. Half the searches explore, so that evidence comes quickly."""
    [port] = free_ports([0])
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=10)

    def knows_the_catalogue():
        with suppress(httpx.TransportError):
            slate = client.post("/v1/recommend", json={"visitor_id": "probe", "item_id": "a"})
            found = client.post("/v1/search", json={"visitor_id": "probe", "offset": 1})
            return slate.json()["items"] and found.json().get("count") == 400

    with closing(Children()) as children, client:
        rewards = {"TRODDEN_REWARDS": "Sign up=4"}
        start_role(children, site, "worker", **rewards)
        start_role(
            children, site, "serve", "--port", port, TRODDEN_QTP_EXPLORATION="0.5", **rewards
        )
        loaded = trodden("catalog", "load", catalog_file, **site.environment())
        assert loaded.stdout == "Loaded 400 items.\n"
        eventually(knows_the_catalogue)
        yield client
