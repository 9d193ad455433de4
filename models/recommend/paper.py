"""Q(s, a) as Preda et al. have it: a CMAC over the vectors x(s) and u(a) of equations 5 and 6.

Both vectors have an entry for each elementary concept. A tile is a cell of a grid over all those
entries at once, found by a hash of the entries that lie outside the grid's first cell.
"""

import numpy as np

from trodden.models.arrays import Record
from trodden.models.kernel import kernel
from trodden.models.recommend.index import slot_of
from trodden.models.recommend.mixing import mix
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import INTERESTS, SLATE_SIZE, VALUE_TILINGS
from trodden.models.recommend.weights import ONE, PAPER_START, VALUE_SIZE

# Cells are equally wide in the square root of an entry, since β from text makes most entries small.
_WIDTH = 0.25


@kernel
def _code(concept_key: int, entry: float, tiling: int) -> int:
    """One entry's part of a tile's hash. The grids are displaced differently for each concept."""
    shift = (tiling * (concept_key | 1)) % VALUE_TILINGS / VALUE_TILINGS
    cell = int(np.sqrt(entry) / _WIDTH + shift)
    return mix(concept_key, cell) if cell else 0


@kernel
def code_state(scratch: Record, visitor: Record) -> None:
    for tiling in range(VALUE_TILINGS):
        code = tiling
        for entry in range(INTERESTS):
            x = visitor.interest[entry] / visitor.views
            code ^= _code(visitor.concepts[entry], x, tiling)
        scratch.state_codes[tiling] = code


@kernel
def slate_vector(tables: Tables, scratch: Record) -> int:
    """Write u(a) of `scratch.trial` to the scratch, and return how many entries it has."""
    entries = size = 0
    for slot in scratch.trial:
        size += slot != 0
    for slot in scratch.trial:
        item = tables.items[slot]
        for entry, concept in enumerate(item.concepts):
            if tables.concepts[concept].elementary:
                at, key = 0, tables.concepts[concept].key
                while at < entries and scratch.u_concepts[at] != key:
                    at += 1
                if at == entries:
                    scratch.u_concepts[at], scratch.u[at], entries = key, 0, entries + 1
                scratch.u[at] += item.influence[entry] / size
    return entries


@kernel
def trial_value(tables: Tables, scratch: Record) -> float:
    """Q of `scratch.trial` in the state that was last coded. Its tiles go to `scratch.tiles`."""
    entries, found = slate_vector(tables, scratch), 0
    for tiling in range(VALUE_TILINGS):
        code = 0
        for at in range(entries):
            code ^= _code(scratch.u_concepts[at], scratch.u[at], tiling)
        scratch.tiles[tiling] = PAPER_START + 2 * (
            mix(scratch.state_codes[tiling], code) % VALUE_SIZE
        )
        found += tables.weights[scratch.tiles[tiling]]
    return found / ONE


@kernel
def slate_value(tables: Tables, scratch: Record, visitor: Record) -> float:
    """Q of the visitor's pending slate. Its tiles go to `scratch.tiles`."""
    code_state(scratch, visitor)
    for slot in range(SLATE_SIZE):
        scratch.trial[slot] = slot_of(tables.item_index, visitor.slate.items[slot])
    return trial_value(tables, scratch)
