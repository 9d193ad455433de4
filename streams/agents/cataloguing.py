"""Turns the records of the catalogue topic into a lesson."""

from collections.abc import Iterable

from trodden.models.ontology.catalogue import file_items
from trodden.models.ontology.records import Recipe
from trodden.models.recommend.filing import encode_filings
from trodden.models.recommend.lesson import Lesson
from trodden.streams.agents.intake import Content
from trodden.streams.items import Blocking, Deletion, Item


def lesson_of(contents: Iterable[Content], recipe: Recipe) -> Lesson:
    """The last word on each item holds."""
    items, gone, blocked = dict[str, Item](), dict[str, bool](), dict[str, bool]()
    for content in contents:
        if isinstance(content, Item):
            items[content.item_id], gone[content.item_id] = content, not content.is_in_stock()
        elif isinstance(content, Deletion):
            gone[content.item_id] = True
        elif isinstance(content, Blocking):
            blocked[content.item_id] = content.blocked
    made = file_items([item for item in items.values() if item.filing is None], recipe)
    return Lesson(
        filed=encode_filings({name: item.filing or made[name] for name, item in items.items()}),
        gone=[item_id for item_id in gone if gone[item_id]],
        blocked=blocked,
    )
