"""Draws the edges of the ontology: from categories, from an editor, or else from the words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeAlias

from models.errors import InputError
from models.ontology.categories import concept_named, paths_of
from models.ontology.records import Edge, Listing

Element: TypeAlias = str | int  # a concept's name, or the number of an item that is none


class Outline:
    def __init__(self, items: Sequence[Listing], edges: Sequence[Edge]) -> None:
        self.beta: dict[tuple[Element, Element], float | None] = {}  # None is left to the text
        self.elements: list[Element] = [  # of each item
            concept_named(item.page_of) or number for number, item in enumerate(items)
        ]
        paths = cache(lambda categories: paths_of(categories.casefold()))
        self._concepts = {
            concept
            for item in items
            for path in paths(item.categories) + paths(item.page_of)
            for concept in path
        }
        self._numbers = {item.item_id: number for number, item in enumerate(items)}
        self._by_last_name = defaultdict[str, list[str]](list)
        for concept in sorted(self._concepts):
            self._by_last_name[concept.rpartition(" > ")[2]].append(concept)

        parents = [self._parent(edge.parent) for edge in edges]
        for item, element in zip(items, self.elements, strict=True):
            if concept_named(item.page_of):  # its own categories could close a cycle
                self.link(paths(item.page_of)[0])
            else:
                for path in paths(item.categories):
                    self.link([*path, element])
        for edge, parent in zip(edges, parents, strict=True):
            ends = parent, self._child(edge.child)
            self.beta[ends] = edge.beta
            if edge.beta == 0 or ends[0] == ends[1]:
                del self.beta[ends]

    def link(self, chain: Iterable[Element]) -> None:
        self.beta.update(dict.fromkeys(pairwise(chain)))

    def knows(self, name: str) -> bool:
        concept = concept_named(name)
        return name in self._numbers or concept in self._concepts or concept in self._by_last_name

    def unfiled(self) -> list[int]:
        """The items that are no concept and have none."""
        children = {child for _, child in self.beta}
        return [it for it in self.elements if isinstance(it, int) and it not in children]

    def _parent(self, name: str) -> Element:
        """An item that an editor makes a parent becomes a concept, and is that concept's page."""
        if concept_named(name) in self._concepts or name not in self._numbers:
            return self._concept(name)
        number = self._numbers[name]
        if isinstance(self.elements[number], int):
            self.elements[number] = f"#{name}"
        return self.elements[number]

    def _child(self, name: str) -> Element:
        return self.elements[self._numbers[name]] if name in self._numbers else self._concept(name)

    def _concept(self, name: str) -> str:
        """A category may go by the last name on its path. Any other name is a new concept."""
        concept = concept_named(name)
        namesakes = [] if concept in self._concepts else self._by_last_name.get(concept, [])
        if len(namesakes) > 1:
            raise InputError(
                f"The edge's {name!r} may be {namesakes[0]!r} or {namesakes[1]!r}. Give its path."
            )
        return namesakes[0] if namesakes else concept
