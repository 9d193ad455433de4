"""Collects the ontology's edges: from categories, from an editor, or else from the words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count, pairwise
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from trodden.models.arrays import Array
from trodden.models.errors import InputError
from trodden.models.ontology.records import Edge, Listing, concept_named, paths_of

_Element: TypeAlias = str | int  # a concept's name, or the number of an item that is no concept


class Hierarchy:
    """Items are numbered in their order, and the concepts come after them.

    Most items are plain leaves, whose edges are kept in arrays. The others' go through a dict.
    """

    def __init__(self, items: Sequence[Listing], edges: Sequence[Edge]) -> None:
        paths = cache(lambda categories: paths_of(categories.casefold()))
        self.concepts = defaultdict[str, int](count(len(items)).__next__)  # their numbers
        named = ((at, concept_named(it.page_of)) for at, it in enumerate(items) if it.page_of)
        self.pages = {at: concept for at, concept in named if concept}  # what each stands for
        self._size = len(items)
        self._beta: dict[tuple[_Element, _Element], float | None] = {}  # None is left to the text
        self._numbers = {item.item_id: at for at, item in enumerate(items) if edges}
        written = {item.categories for item in items} | {items[at].page_of for at in self.pages}
        self._categories = {concept for it in written for path in paths(it) for concept in path}
        self._by_last_name = defaultdict[str, list[str]](list)
        for concept in sorted(self._categories):
            self._by_last_name[concept.rpartition(" > ")[2]].append(concept)

        @cache
        def leaves_of(categories: str) -> list[int]:
            for path in paths(categories):
                self._link(path)
            return list(dict.fromkeys(self.concepts[it[-1]] for it in paths(categories) if it))

        parents = [self._parent(edge.parent) for edge in edges]
        edited = (self._numbers[it.child] for it in edges if it.child in self._numbers)
        special = {*self.pages, *edited}
        leaves = [[] if at in special else leaves_of(it.categories) for at, it in enumerate(items)]
        self._children = np.repeat(np.arange(len(items)), list(map(len, leaves)))
        self._parents = np.fromiter(chain.from_iterable(leaves), np.int64)
        for at in sorted(special):
            if concept_named(items[at].page_of):  # its own categories could close a cycle
                self._link(paths(items[at].page_of)[0])
            else:
                for path in paths(items[at].categories):
                    self._link([*path, self.pages.get(at, at)])
        for edge, parent in zip(edges, parents, strict=True):
            ends = parent, self._child(edge.child)
            self._beta[ends] = edge.beta
            if edge.beta == 0 or ends[0] == ends[1]:
                del self._beta[ends]
        self._check_edges()

    def knows(self, name: str) -> bool:
        """Whether a category goes by this name."""
        return (concept := concept_named(name)) in self._categories or concept in self._by_last_name

    def orphans(self) -> Array:
        """The items that are no concept and have none."""
        orphans = np.ones(self._size, bool)
        orphans[self._children] = False
        orphans[[*self.pages, *(it for _, it in self._beta if isinstance(it, int))]] = False
        return np.flatnonzero(orphans)

    def attach(self, items: Array, concepts: Iterable[str]) -> None:
        numbers = np.fromiter(map(self.concepts.__getitem__, concepts), np.int64)
        self._children = np.append(self._children, items)
        self._parents = np.append(self._parents, numbers)

    def adjacency(self) -> tuple[Array, csr_array]:
        """Each item's element; and for each element its parents, with the editor's β or NaN."""
        elements = np.arange(self._size)
        elements[list(self.pages)] = [self.concepts[it] for it in self.pages.values()]
        ends = (it if isinstance(it, int) else self.concepts[it] for it in chain(*self._beta))
        parents, children = np.fromiter(ends, np.int64).reshape(-1, 2).T
        beta = np.full(len(parents) + len(self._parents), np.nan)
        beta[: len(parents)] = [given or np.nan for given in self._beta.values()]
        pairs = (children, self._children), (parents, self._parents)
        places = tuple(np.concatenate(it, dtype=np.int32) for it in pairs)
        return elements, csr_array((beta, places), (self._size + len(self.concepts),) * 2)

    def _link(self, path: Iterable[_Element]) -> None:
        self._beta.update(dict.fromkeys(pairwise(path)))

    def _check_edges(self) -> None:
        order = TopologicalSorter[_Element]()
        for (parent, child), beta in self._beta.items():
            order.add(child, parent)
            if beta is not None and not 0 < beta <= 1:
                raise InputError(f"β({parent}, {child}) is {beta}; give a weight above 0, up to 1.")
        try:
            order.prepare()
        except CycleError as error:
            cycle = " → ".join(map(str, error.args[1]))
            reason = f"The ontology has a cycle: {cycle}. Remove one of its edges."
            raise InputError(reason) from None

    def _parent(self, name: str) -> str:
        """An item that an editor makes a parent becomes a concept, and is that concept's page."""
        if concept_named(name) in self._categories or name not in self._numbers:
            return self._concept(name)
        return self.pages.setdefault(self._numbers[name], f"#{name}")

    def _child(self, name: str) -> _Element:
        at = self._numbers.get(name)
        return self._concept(name) if at is None else self.pages.get(at, at)

    def _concept(self, name: str) -> str:
        """A category may go by the last name on its path. Any other name is a new concept."""
        concept = concept_named(name)
        namesakes = [] if concept in self._categories else self._by_last_name.get(concept, [])
        if len(namesakes) > 1:
            raise InputError(
                f"The edge's {name!r} may be {namesakes[0]!r} or {namesakes[1]!r}. Give its path."
            )
        return namesakes[0] if namesakes else concept
