"""Makes the second and third experiment of Preda et al. out of any log. The first is the log."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from trodden.models.arrays import Array
from trodden.models.evaluation.dataset import Dataset
from trodden.models.evaluation.protocol import WARM_UP, split_log
from trodden.models.evaluation.view_log import ViewLog, view_log_of
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.event import Event, encode
from trodden.models.recommend.hashing import keys_of

WITHHELD = 0.05


def with_new_items(
    dataset: Dataset, ontology: OntologyConfig, seed: int = 0
) -> tuple[Dataset, list[str]]:
    """Keep some items out of the catalogue and the events during the warm-up. Also return them."""
    events, start = dataset.events(0, len(dataset.encoded)), dataset.split.start
    ids = sorted({it.item_id for it in dataset.catalogue or events} - {""})
    drawn = np.random.default_rng(seed).permutation(len(ids))[: max(1, int(WITHHELD * len(ids)))]
    withheld = {ids[number] for number in drawn}
    kept = ~np.isin(dataset.encoded["item"], keys_of(withheld))
    kept[start:] = True
    early = [item for item in dataset.catalogue if item.item_id not in withheld]
    late = [item for item in dataset.catalogue if item.item_id in withheld]
    changed = _with_events(dataset, list(compress(events, kept)), int(kept[:start].sum()))
    before, after = extract_features(early, ontology), extract_features(late, ontology, early)
    return changed._replace(features=before, late_features=after), sorted(withheld)


def with_shift(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Move the sessions of one taste to the test split. Also return the items that gain most.

    Each session becomes a visitor of its own, and takes over the starting time of another. The
    items lose their dates, which would no longer fit the times of their views.
    """
    if any(item.published or item.expires for item in dataset.catalogue):
        items = [replace(item, published=None, expires=None) for item in dataset.catalogue]
        features = extract_features(items, dataset.ontology)
        dataset = dataset._replace(catalogue=items, features=features)
    events, views = dataset.events(0, len(dataset.encoded)), dataset.split.views
    log = view_log_of(dataset.encoded, dataset.split, [])
    firsts, sessions = np.unique(log.sessions, return_inverse=True)
    by_taste = np.argsort(_tastes(log, sessions), kind="stable")
    shifted = np.zeros(len(firsts), bool)
    shifted[by_taste] = np.cumsum(np.bincount(sessions)[by_taste]) > WARM_UP * len(views)
    delays = log.times[firsts][np.argsort(np.argsort(shifted, kind="stable"))] - log.times[firsts]

    moved = []
    for row, session in _with_sessions(dataset, sessions):
        time = events[row].time + int(delays[session])
        moved.append(replace(events[row], visitor_id=str(session), time=time, ingestion_time=time))
    moved.sort(key=lambda event: event.time)
    start = next((at for at, it in enumerate(moved) if shifted[int(it.visitor_id)]), 0)

    gains = Counter[str]()
    for row, late in zip(views.tolist(), shifted[sessions].tolist(), strict=True):
        gains[events[row].item_id] += 4 if late else -1  # there are four times as many before
    return _with_events(dataset, moved, start), [item_id for item_id, _ in gains.most_common(3)]


def _tastes(log: ViewLog, sessions: Array) -> Array:
    """Each session's place on the axis along which sessions differ most, after popularity."""
    from sklearn.decomposition import TruncatedSVD  # it takes over a second to import

    viewed = sparse.csr_array((np.ones(len(sessions)), (sessions, log.items)))
    if min(viewed.shape) < 3:
        return np.zeros(viewed.shape[0])
    with np.errstate(invalid="ignore"):  # sessions that are all alike have no variance to explain
        axis = TruncatedSVD(2, random_state=0).fit(viewed.sign()).components_[1]
    return np.asarray(viewed @ axis / viewed.sum(axis=1))


def _with_sessions(dataset: Dataset, sessions: Array) -> list[tuple[int, int]]:
    """Each event's row, and the session of its visitor's latest view if there is one."""
    of_view = dict(zip(dataset.split.views.tolist(), sessions.tolist(), strict=True))
    latest, found = {}, []
    for row, visitor in enumerate(dataset.encoded["visitor"].tolist()):
        if row in of_view:
            latest[visitor] = of_view[row]
        if visitor in latest:
            found.append((row, latest[visitor]))
    return found


def _with_events(dataset: Dataset, events: Sequence[Event], start: int) -> Dataset:
    encoded = encode_log(events)
    changed = dataset._replace(encoded=encoded, split=split_log(encoded, start))
    return changed._replace(events=lambda first, end: events[first:end])


def encode_log(events: Sequence[Event]) -> Array:
    rows: dict[str, int] = {}
    return encode(events, [rows.setdefault(it.visitor_id, len(rows)) for it in events], {})[0]
