from itertools import islice

import pytest
from hypothesis import HealthCheck, settings

from trodden.models.evaluation.shop import Shop
from trodden.models.ontology.catalogue import file_items
from trodden.models.ontology.records import Recipe
from trodden.models.recommend.model import Model
from trodden.models.warm_up import warm_up

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile once here, so that the processes that tests start find the cache filled."""
    warm_up()


@pytest.fixture(scope="session")
def products():
    return Shop().products


@pytest.fixture(scope="session")
def shop_log():
    return list(islice(Shop().log(), 60_000))


@pytest.fixture(scope="session")
def shop_filings(products):
    return file_items(list(products.values()), Recipe())


@pytest.fixture
def shop_model(shop_filings):
    model = Model()
    model.file(shop_filings)
    return model
