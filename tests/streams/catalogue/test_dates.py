"""Items come and go by the clock, and their embeddings stay in the topic."""

import asyncio
import json
from random import Random

import pytest

from tests.streams.catalogue.test_view import bytes_held_by, deletions, indexed, record_of
from trodden.streams.catalogue import indexer
from trodden.streams.catalogue import view as view_module
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import moment
from trodden.streams.schemas.items import Item, Malformed, parse_record
from trodden.streams.schemas.results import SearchRequest
from trodden.streams.store.kafka.placements import BUILT_IN
from trodden.streams.store.kafka.producer import encode
from trodden.streams.web.results import Results

NOON = 1706702400000
DATES = {
    "always": {},
    "gone": {"expires": moment(NOON - 5)},
    "going": {"expires": moment(NOON + 1)},
    "brief": {"published": moment(NOON + 1), "expires": moment(NOON + 2)},
    "coming": {"published": moment(NOON + 2)},
}


@pytest.fixture
def catalogue(monkeypatch):
    """Its rows have been renumbered."""
    monkeypatch.setattr(view_module, "milliseconds_now", lambda: NOON)
    catalogue = CatalogueView(None)
    catalogue.apply(record_of(Item(str(it))) for it in range(9))
    catalogue.apply(
        record_of(Item(name, attributes={"colour": "red"}, **it)) for name, it in DATES.items()
    )
    catalogue.apply(deletions(range(9)))
    return catalogue


def test_an_item_comes_and_goes_at_its_millisecond_with_no_new_index(catalogue, monkeypatch):
    index, results = indexed(catalogue), Results(catalogue, BUILT_IN)
    for now, other in (NOON, "going"), (NOON + 1, "brief"), (NOON + 2, "coming"):
        monkeypatch.setattr(view_module, "milliseconds_now", lambda now=now: now)
        assert list(filter(catalogue.on_offer, DATES)) == ["always", other]
        for request in {}, {"filters": {"colour": "red"}}, {"items": list(DATES)}:
            rows = asyncio.run(results.find(SearchRequest(**request), None, now)).rows
            assert [catalogue.columns.item_ids[row - 1] for row in rows] == ["always", other]
    assert catalogue.latest_index() is index


def test_the_index_sheds_expired_items_and_follows_a_changed_date(catalogue, monkeypatch):
    async def index_has(*item_ids):
        while tuple(catalogue.latest_index().item_ids) != item_ids:
            await asyncio.sleep(0.01)

    async def watch():
        catalogue.loaded.set()
        async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
            task = tasks.create_task(catalogue.keep_indexed())
            await index_has("always", "going", "brief", "coming")
            monkeypatch.setattr(view_module, "milliseconds_now", lambda: NOON + 2)
            await index_has("always", "coming")
            catalogue.apply([record_of(Item("gone", attributes={"colour": "red"}))])
            await index_has("always", "gone", "coming")
            task.cancel()

    monkeypatch.setattr(indexer, "_EXPIRY_WAIT", 0)
    asyncio.run(watch())


def test_embeddings_are_not_held():
    random, catalogue = Random(0), CatalogueView(None)
    items = (
        Item(str(it), embedding=tuple(random.random() for _ in range(384))) for it in range(500)
    )

    catalogue.apply(map(record_of, items), range(500))

    assert all(catalogue.on_offer(str(it)) for it in range(500))
    assert bytes_held_by(catalogue) - bytes_held_by(CatalogueView(None)) < 500 * 2 * 384


def test_a_record_names_its_format_and_no_field_that_is_empty():
    assert json.loads(encode(Item("a", "Tent"))) == {"item_id": "a", "title": "Tent", "format": 1}


@pytest.mark.parametrize(
    ("given", "published", "expires"),
    [
        ("2024-01-31T13:00:00+01:00", NOON, NOON),
        ("2024-01-31 12:00:00", NOON, NOON),
        (NOON / 1000, NOON, NOON),
        (NOON, NOON, NOON),
        ("2024-01-31", NOON - 12 * 3_600_000, NOON + 12 * 3_600_000),
    ],
)
def test_a_records_dates_mean_the_same_once_it_is_written_again(given, published, expires):
    record = {"item_id": "a", "published": given, "expires": given}

    item = parse_record(b"a", json.dumps(record).encode())

    assert (item.published, item.expires) == (moment(published), moment(expires))
    assert parse_record(*record_of(item)) == item


@pytest.mark.parametrize(
    "given", [True, 2019, 1e300, "", "soon", "2024-02-30", "0001-01-01T00:00:00+01:00", [], {}]
)
def test_a_record_with_no_date_in_its_place_is_malformed(given):
    record = parse_record(b"a", json.dumps({"item_id": "a", "expires": given}).encode())

    assert isinstance(record, Malformed)
    assert record.reason.startswith("`expires` must be a time such as")
