"""After a change of the catalogue, updates what depends on other items: neighbours, and priors."""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.model.catalogue import UPSERT
from trodden.models.recommend.model.delta import ModelDelta
from trodden.models.recommend.model.ids import rows_of
from trodden.models.recommend.model.nearest import is_costly, is_small, relink
from trodden.models.recommend.model.priors import set_priors
from trodden.models.recommend.model.similar import LINK, copy_links
from trodden.models.recommend.tables import Tables


def compare_items(tables: Tables, count: int, delta: ModelDelta, changed: Array) -> None:
    """`count` rows are in use, and the delta has given the `changed` ones new content."""
    upserts, catalogue = np.frombuffer(delta.upserts.rows, UPSERT), tables.catalogue
    now = delta.time or int(upserts["dates"]["published"].max(initial=0))
    upserted = rows_of(tables.item_index, upserts["key"].copy())
    if delta.may_defer and is_costly(tables, changed, has_more=delta.has_more):
        tables.deferred[changed] = True
        changed, upserted = changed[:0], np.setdiff1d(upserted, changed, assume_unique=True)
    elif delta.may_defer and not delta.has_more and is_small(tables):  # a load has ended
        changed = np.append(changed, np.flatnonzero(tables.deferred))
    named = rows_of(tables.item_index, keys_of(delta.deleted + delta.searched))
    changed = np.union1d(changed, named)
    tables.deferred[changed] = False
    catalogue["changes"] += len(changed)
    # By then the words' weights have shifted. As a catalogue grows, that is at each doubling.
    if outdated := bool(len(changed) and 2 * catalogue["changes"][0] >= catalogue["listed"][0]):
        catalogue["changes"] = 0
    if delta.links.rows is None:
        delta.links.rows = relink(tables, count, changed, now, outdated=outdated).tobytes()
    copy_links(tables, np.frombuffer(delta.links.rows, LINK))
    if delta.upserts.item_ids and not delta.upserts.words:  # it is of format 1, with no priors
        return
    if len(changed) or np.isin(tables.trending["items"], upserted).any():
        set_priors(tables, count, np.union1d(changed, upserted), now)
