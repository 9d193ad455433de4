"""Q(s, a) as Preda et al. have it: a CMAC over the vectors x(s) and u(a) of equations 5 and 6.

Both vectors have an entry for each elementary concept. A tile is a cell of a grid over all those
entries at once, found by a hash of the entries that lie outside the grid's first cell.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.ontology.records import ITEM_CONCEPTS
from trodden.models.recommend.hashing import mix, row_of
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor.record import INTERESTS, SLATE_SIZE, VALUE_TILINGS
from trodden.models.recommend.weights import ONE, PAPER_START, VALUE_SIZE

# Cells are equally wide in the square root of an entry, since β from text makes most entries small.
_WIDTH = 0.25

PAPER = np.dtype(
    [
        ("state_codes", "i8", VALUE_TILINGS),  # x(s)'s part of each tile's hash
        ("trial", "i4", SLATE_SIZE),  # the rows of a slate's items
        ("u_concepts", "i4", SLATE_SIZE * ITEM_CONCEPTS),  # keys
        ("u", "f4", SLATE_SIZE * ITEM_CONCEPTS),
        ("tiles", "i4", VALUE_TILINGS),  # places among the weights
        ("spans", "i8", (2 * ITEM_CONCEPTS, 2)),  # of Members.items, that may be recommended
    ],
    align=True,
)


@kernel
def _code(concept_key: int, entry: float, tiling: int) -> int:
    """One entry's part of a tile's hash. The grids are displaced differently for each concept."""
    shift = (tiling * (concept_key | 1)) % VALUE_TILINGS / VALUE_TILINGS
    cell = int(np.sqrt(entry) / _WIDTH + shift)
    return mix(concept_key, cell) if cell else 0


@kernel
def code_state(paper: Record, visitor: Record) -> None:
    for tiling in range(VALUE_TILINGS):
        code = tiling
        for entry in range(INTERESTS):
            x = visitor.interest[entry] / visitor.views
            code ^= _code(visitor.concepts[entry], x, tiling)
        paper.state_codes[tiling] = code


@kernel
def slate_vector(tables: Tables, paper: Record) -> int:
    """Write u(a) of `paper.trial` to `paper.u`, and return how many entries it has."""
    entries = size = 0
    for row in paper.trial:
        size += row != 0
    for row in paper.trial:
        item = tables.items[row]
        for entry, concept in enumerate(item.concepts):
            if tables.concepts[concept].elementary:
                at, key = 0, tables.concepts[concept].key
                while at < entries and paper.u_concepts[at] != key:
                    at += 1
                if at == entries:
                    paper.u_concepts[at], paper.u[at], entries = key, 0, entries + 1
                paper.u[at] += item.influence[entry] / size
    return entries


@kernel
def trial_value(tables: Tables, paper: Record) -> float:
    """Q of `paper.trial` in the state that was last coded. Its tiles go to `paper.tiles`."""
    entries, found = slate_vector(tables, paper), 0
    for tiling in range(VALUE_TILINGS):
        code = 0
        for at in range(entries):
            code ^= _code(paper.u_concepts[at], paper.u[at], tiling)
        paper.tiles[tiling] = PAPER_START + 2 * (mix(paper.state_codes[tiling], code) % VALUE_SIZE)
        found += tables.weights[paper.tiles[tiling]]
    return found / ONE


@kernel
def slate_value(tables: Tables, paper: Record, visitor: Record) -> float:
    """Q of the visitor's pending slate. Its tiles go to `paper.tiles`."""
    code_state(paper, visitor)
    for slot in range(SLATE_SIZE):
        paper.trial[slot] = row_of(tables.item_index, visitor.slate.items[slot])
    return trial_value(tables, paper)
