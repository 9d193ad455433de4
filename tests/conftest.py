from contextlib import closing
from itertools import count, islice

import pytest
from hypothesis import HealthCheck, settings
from msgspec.structs import replace

from trodden.models.evaluation.shop import SimulatedShop
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import OntologyConfig
from trodden.models.pipeline import warm_up
from trodden.models.recommend.model.model import Model
from trodden.streams.config.site import Site
from trodden.streams.local.children import Children
from trodden.streams.local.servers import start_servers
from trodden.streams.store.kafka.topics import ensure_topics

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
def new_site(tmp_path_factory):
    """Makes sites on one real Kafka and one real Redis."""
    numbers = count()
    with closing(Children()) as children:
        servers = start_servers(children, tmp_path_factory.mktemp("servers"), Site("", "", ""))

        def new_site():
            site = replace(servers, name=f"test-{next(numbers)}")
            ensure_topics(site)
            return site

        yield new_site


@pytest.fixture(scope="session")
def products():
    return SimulatedShop().products


@pytest.fixture(scope="session")
def shop_log():
    return list(islice(SimulatedShop().log(), 60_000))


@pytest.fixture(scope="session")
def shop_features(products):
    return extract_features(list(products.values()), OntologyConfig())


@pytest.fixture
def shop_model(shop_features):
    model = Model()
    model.upsert(shop_features)
    return model
