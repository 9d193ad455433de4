from datetime import datetime

from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import Listing, OntologyConfig
from trodden.models.recommend.model.model import Model


def test_dates_reach_the_tables_and_go_when_the_item_loses_them():
    model, noon = Model(), datetime.fromisoformat("2024-01-31T12:00")
    model.upsert(extract_features([Listing("a")], OntologyConfig()))
    assert not model.tables.catalogue["has_dates"][0]

    later = datetime.fromisoformat("2024-01-31T14:00:00.005+01:00")
    model.upsert(extract_features([Listing("a", published=noon, expires=later)], OntologyConfig()))
    assert model.tables.dates[1].tolist() == (1706702400000, 1706706000005)

    model.upsert(extract_features([Listing("a")], OntologyConfig()))
    assert model.tables.dates[1].tolist() == (0, 0)
    assert model.tables.catalogue["has_dates"][0]
