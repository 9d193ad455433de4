"""Builds the ontology that a catalogue's category paths describe."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from models.ontology.graph import Combine, influences


def paths_of(filing: str) -> list[list[str]]:
    """The concepts on each path of `A > B|C > D`. Spacing makes no difference.

    A concept is named by its whole path, so `Men > Shoes` and `Women > Shoes` are two concepts.
    """
    tidy = " ".join(filing.split())
    names = (filter(None, map(str.strip, path.split(">"))) for path in tidy.split("|"))
    return [list(accumulate(path, "{} > {}".format)) for path in names]


def concept_vectors(filings: Iterable[str], combine: Combine = "mean") -> list[dict[str, float]]:
    """Return u(c), the β* of every concept on the item, for each item's filing.

    Every edge has β = 1, and letter case is ignored. Items filed alike share one node of the graph.

    >>> concept_vectors(["Music > Jazz|Sale"])
    [{'music > jazz': 1.0, 'music': 0.9, 'sale': 1.0}]
    """
    nodes: dict[str, int] = {}
    items = [nodes.setdefault(filing, len(nodes)) for filing in filings]
    beta: dict[tuple[str | int, str | int], float] = {}
    for filing, node in nodes.items():
        for path in paths_of(filing.casefold()):
            chain: list[str | int] = [*path, node]
            beta.update(dict.fromkeys(pairwise(chain), 1.0))
    found = influences(beta, combine)
    vectors = [
        {str(concept): weight for concept, weight in found.get(node, {}).items()}
        for node in nodes.values()
    ]
    return [vectors[node] for node in items]
