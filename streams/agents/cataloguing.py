"""Turns the records of the catalogue topic into a model delta."""

from collections.abc import Iterable

from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.model.catalogue import encode_upserts
from trodden.models.recommend.model.delta import ModelDelta
from trodden.streams.agents.intake import Content
from trodden.streams.schemas.items import Blocking, Deletion, Item


def catalogue_delta(contents: Iterable[Content], ontology: OntologyConfig) -> ModelDelta:
    """The last word on each item holds."""
    items, deleted, blocked = dict[str, Item](), dict[str, bool](), dict[str, bool]()
    for content in contents:
        if isinstance(content, Item):
            items[content.item_id], deleted[content.item_id] = content, False
        elif isinstance(content, Deletion):
            deleted[content.item_id] = True
        elif isinstance(content, Blocking):
            blocked[content.item_id] = content.blocked
    made = extract_features([item for item in items.values() if item.features is None], ontology)
    return ModelDelta(
        upserts=encode_upserts({name: item.features or made[name] for name, item in items.items()}),
        out_of_stock=[item_id for item_id, item in items.items() if not item.is_in_stock()],
        deleted=[item_id for item_id in deleted if deleted[item_id]],
        blocked=blocked,
    )
