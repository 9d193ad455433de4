"""What the kernels need beside a model's tables: scratch arrays, allocated once, and the rules."""

from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.ontology.records import ITEM_CONCEPTS
from trodden.models.recommend.cmac import TILINGS
from trodden.models.recommend.rules import RULES, Policy, Rules
from trodden.models.recommend.signal import INPUTS, ROW_SIGNALS
from trodden.models.recommend.tables import Tables
from trodden.models.recommend.visitor import CANDIDATES, HISTORY, SLATE_SIZE, VALUE_TILINGS
from trodden.models.recommend.weights import HIDDEN, REMEMBERED

POOL = 1024  # more than all the sources of candidates can offer together

_SCRATCH = np.dtype(
    [
        ("rules", RULES),
        ("pooled", "i8"),  # the last place in use; place 0 soaks up the empty entries of rows
        ("pool", "u4", POOL),  # item slots; an unsigned index needs no check for wrapping round
        ("promise", "f4", POOL),
        ("evidence", "f4", (POOL, ROW_SIGNALS)),
        ("chosen", "i8"),
        ("shortlist", "u4", CANDIDATES + 1),  # places in the pool
        ("history", "u4", HISTORY),  # the visitor's history as item slots
        ("cells", "u4", (TILINGS, CANDIDATES)),  # places among the weights
        ("memories", "u4", (REMEMBERED, CANDIDATES)),  # likewise
        ("outcomes", "u4", (CANDIDATES, VALUE_TILINGS // 2)),  # likewise
        ("logits", "f4", CANDIDATES),
        ("chance", "f4", CANDIDATES),  # p(c|s)
        ("errors", "f4", CANDIDATES),
        ("advantage", "f4", CANDIDATES),  # w(s, c) − w(s, none)
        ("pull", "f4", CANDIDATES),
        ("merit", "f4", CANDIDATES),  # what it is ranked by
        ("picks", "i8", SLATE_SIZE),  # candidates
        # The network.
        ("inputs", "f4", (INPUTS + 1, CANDIDATES)),
        ("hidden", "f4", (CANDIDATES, HIDDEN)),
        ("blame", "f4", (CANDIDATES, HIDDEN)),
        ("layers", "f4", (INPUTS + 2) * HIDDEN),  # its weights as floats
        ("gradient", "f4", (INPUTS + 2) * HIDDEN),
        # The paper's policy.
        ("state_codes", "i8", VALUE_TILINGS),
        ("tiles", "i4", VALUE_TILINGS),
        ("trial", "i4", SLATE_SIZE),  # item slots
        ("u_concepts", "i4", SLATE_SIZE * ITEM_CONCEPTS),
        ("u", "f4", SLATE_SIZE * ITEM_CONCEPTS),
        ("spans", "i8", (2 * ITEM_CONCEPTS, 2)),  # of Workspace.members
    ],
    align=True,
)


class Workspace(NamedTuple):
    scratch: Array  # one record
    places: Array  # item slot -> its place in the pool, or 0
    by_concept: Array  # concept slot -> its weight in x(s) and in the current item's u
    members: Array  # for the paper's policy, item slots by concept, each concept's page first
    first_member: Array  # concept slot -> where its members start


def new_workspace(tables: Tables, rules: Rules) -> Workspace:
    scratch = np.zeros(1, _SCRATCH)
    scratch["rules"] = rules.encoded()
    items = tables.items[: 0 if rules.policy is Policy.DEFAULT else None]
    slots, entries = np.nonzero(items["concepts"])
    concepts = items["concepts"][slots, entries]
    order = np.lexsort((items["page_of"][slots] != concepts, concepts))
    return Workspace(
        scratch,
        np.zeros(len(tables.items), np.uint16),
        np.zeros((len(tables.concepts), 2), np.float32),
        slots[order],
        np.searchsorted(concepts[order], np.arange(len(tables.concepts) + 1)),
    )
