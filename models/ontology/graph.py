"""The influence β* of each element of an ontology on each other (Preda et al., section 3)."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeVar

from models.errors import InputError
from models.ontology.records import Combine

THETA = 0.9

Element = TypeVar("Element", bound=Hashable)


class _Paths(NamedTuple):
    """All paths from one element to another."""

    number: int = 0
    total: float = 0.0
    best: float = 0.0

    def joined(self, other: "_Paths", factor: float) -> "_Paths":
        return _Paths(
            self.number + other.number,
            self.total + other.total * factor,
            max(self.best, other.best * factor),
        )


_EDGE = _Paths(number=1, total=1.0, best=1.0)


def influences(
    beta: Mapping[tuple[Element, Element], float], combine: Combine = "mean", theta: float = THETA
) -> dict[Element, dict[Element, float]]:
    """Return β* of equation 2 as `{element: {ancestor: β*(ancestor, element)}}`.

    `beta` maps each edge `(parent, child)` to its β. Pairs left out of the result have β* = 0,
    except that every element has β* = 1 on itself. One pass in topological order gives the sums
    and path counts for which equation 4 takes a matrix product per element.

    >>> influences({("Music", "Jazz"): 0.5, ("Jazz", "Blue Train"): 1.0})["Blue Train"]
    {'Jazz': 1.0, 'Music': 0.45}
    """
    for (parent, child), weight in beta.items():
        if not 0 < weight <= 1:
            raise InputError(f"β({parent}, {child}) is {weight}; give a weight above 0, up to 1.")

    parents = parents_in(beta)
    paths: dict[Element, dict[Element, _Paths]] = {}
    for element in ancestors_first(parents):
        into: dict[Element, _Paths] = defaultdict(_Paths)
        for parent in parents.get(element, ()):
            weight = beta[parent, element]
            into[parent] = into[parent].joined(_EDGE, weight)
            for ancestor, through in paths[parent].items():
                into[ancestor] = into[ancestor].joined(through, theta * weight)
        paths[element] = into

    return {
        element: {
            ancestor: found.total / found.number if combine == "mean" else found.best
            for ancestor, found in into.items()
        }
        for element, into in paths.items()
    }


def parents_in(edges: Iterable[tuple[Element, Element]]) -> dict[Element, list[Element]]:
    parents: dict[Element, list[Element]] = {}
    for parent, child in edges:
        parents.setdefault(child, []).append(parent)
    return parents


def ancestors_first(parents: Mapping[Element, Iterable[Element]]) -> list[Element]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " → ".join(map(str, error.args[1]))
        raise InputError(f"The ontology has a cycle: {cycle}. Remove one of its edges.") from None
