"""Builds the ontology that a catalogue's category paths describe."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from models.ontology.graph import Combine, influences


def concept_vectors(filings: Iterable[str], combine: Combine = "mean") -> list[dict[str, float]]:
    """Return u(c), the β* of every concept on the item, for items filed as `A > B|C > D`.

    A concept is named by its whole path, so `Men > Shoes` and `Women > Shoes` are two concepts.
    Every edge has β = 1. Items that are filed alike share one node of the graph.

    >>> concept_vectors(["Music > Jazz|Sale"])
    [{'Music > Jazz': 1.0, 'Music': 0.9, 'Sale': 1.0}]
    """
    nodes: dict[str, int] = {}
    items = [nodes.setdefault(filing, len(nodes)) for filing in filings]
    beta: dict[tuple[str | int, str | int], float] = {}
    for filing, node in nodes.items():
        for path in filing.split("|"):
            names = filter(None, map(str.strip, path.split(">")))
            chain: list[str | int] = [*accumulate(names, "{} > {}".format), node]
            beta.update(dict.fromkeys(pairwise(chain), 1.0))
    found = influences(beta, combine)
    vectors = [
        {str(concept): weight for concept, weight in found.get(node, {}).items()}
        for node in nodes.values()
    ]
    return [vectors[node] for node in items]
