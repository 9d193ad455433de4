"""`replay` reads a log against the catalogue that the site has."""

import asyncio
import json

import pytest

from tests.streams.files.test_moves import ITEMS, moves_in
from tests.streams.running import answer_of, records, start_role, trodden, values
from trodden.models.ontology.records import OntologyConfig
from trodden.streams.admin.loading import loading
from trodden.streams.cli.inputs import read_events
from trodden.streams.config.settings import Learning
from trodden.streams.files.logs.log import scan_log
from trodden.streams.schemas.items import Item
from trodden.streams.store.kafka.topics import CATALOG, Topic

CATALOGUE = [
    ("helmet", "/products/helmet", "HELMET-S|HELMET-L"),
    ("saddle", "https://shop.example/seats/brown.html", "SADDLE-1"),
    ("tee", "", "4711"),
]
VIEWS = [  # by item_id, sku or url
    ("", "", "/products/helmet?variant=2"),
    ("", "", "/seats/brown.html"),
    ("", "", "/about"),
    ("4711", "", ""),
    ("", "HELMET-L", ""),
    ("discontinued", "", ""),
]


@pytest.fixture(scope="module")
def write_views(write_csv):
    def write_views(views):
        rows = ((1706693401 + at, "v", *view) for at, view in enumerate(views))
        return write_csv("timestamp visitor_id item_id sku url", rows)

    return write_views


@pytest.fixture(scope="module")
def loaded_site(new_site):
    """It has ITEMS, a helmet, and a saddle that has been deleted."""
    site = new_site()
    items = [*ITEMS, Item("helmet", variants=("H-S",)), Item("saddle", variants=("S-1",))]

    async def publish():
        async with loading(site) as loader:
            await loader.send_catalog(items, OntologyConfig())
            await loader.send({CATALOG: [(b"saddle", None, ())]})

    asyncio.run(publish())
    return site


def test_urls_skus_and_variants_name_the_items_that_were_loaded_before(
    site, children, write_csv, write_views
):
    start_role(children, site, "worker")
    catalogue, log = write_csv("item_id url variants", CATALOGUE), write_views(VIEWS)
    assert trodden("catalog", "load", catalogue, **site.environment()).returncode == 0

    told = " ".join(trodden("replay", log, **site.environment()).stderr.split())

    sent = [it["item_id"] for it in values(site, Topic.REPLAY) if it["type"] == "view"]
    assert sent == ["helmet", "saddle", "tee", "helmet", "discontinued"]
    assert "Catalogue the site's own 3 items In the catalogue 80.0% of views" in told
    assert len(records(site, Topic.CATALOG)) == 3
    again = answer_of("replay", log, "--catalog", catalogue, **site.environment())
    assert (again["skipped"], again["late"]) == (5, 0)


def test_given_items_add_to_the_sites_and_deleted_ones_name_nothing(loaded_site, write_views):
    path = write_views([("", sku, "") for sku in ("H-S", "T-M", "S-1")])

    log = read_events(path, [Item("tee", variants=("T-M",))], Learning(), site=loaded_site)

    assert log.whole().rows["item_id"].to_list() == ["helmet", "tee", "S-1"]


def test_a_log_of_plain_ids_keeps_its_digest(loaded_site, write_views):
    path = write_views([(item_id, "", "") for item_id in ("helmet", "7", "discontinued")])
    assert read_events(path, [], Learning(), site=loaded_site).digest() == scan_log(path).digest()


def test_a_logged_search_is_counted_on_the_sites_catalogue(loaded_site, write_csv):
    query = 1706693401, "v", "query", json.dumps({"colour": "r"})
    path = write_csv("timestamp visitor_id type filters", [query])

    [move] = moves_in(read_events(path, [], Learning(), site=loaded_site))

    assert (move.count, move.expected) == (30, 10)
