import csv
import json
from contextlib import closing

import pytest
from filelock import FileLock

from tests.streams.running import answer_of
from trodden.streams.local.children import Children


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def children():
    with closing(Children()) as children:
        yield children


@pytest.fixture(scope="session")
def write_csv(tmp_path_factory):
    def write_csv(header, rows):
        path = tmp_path_factory.mktemp("files") / "table.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])
        return path

    return write_csv


@pytest.fixture(scope="session")
def write_events(write_csv):
    return lambda events: write_csv(
        "timestamp visitor_id item_id", ((it.time, it.visitor_id, it.item_id) for it in events)
    )


@pytest.fixture(scope="session")
def events_file(write_events, shop_log):
    return write_events(shop_log)


@pytest.fixture(scope="session")
def catalog_file(write_csv, products):
    rows = (
        (it.item_id, it.title, it.categories, *it.attributes.values()) for it in products.values()
    )
    return write_csv("item_id title categories range colour price", rows)


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory, worker_id, events_file, catalog_file):
    """What `evaluate` reports of these two, and its file of slates. One process runs it for all."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent
    report, slates = folder / "evaluated.json", folder / "evaluated.csv"
    with FileLock(folder / "evaluated.lock"):
        if not report.exists():
            arguments = events_file, "--catalog", catalog_file, "--slates", slates
            report.write_text(json.dumps(answer_of("evaluate", *arguments)))
    return json.loads(report.read_text()), slates
