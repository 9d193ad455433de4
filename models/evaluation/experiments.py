"""Makes the second and third experiment of Preda et al. out of any log. The first is the log."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from trodden.models.arrays import Array
from trodden.models.evaluation.dataset import Dataset
from trodden.models.evaluation.past import Past, past_of
from trodden.models.evaluation.protocol import WARM_UP, split_log
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import OntologyConfig
from trodden.models.recommend.event import Event, encode
from trodden.models.recommend.hashing import keys_of

WITHHELD = 0.05


def with_new_items(
    trial: Dataset, ontology: OntologyConfig, seed: int = 0
) -> tuple[Dataset, list[str]]:
    """Keep some items out of the catalogue and the events until the exam. Also returns them."""
    events, start = trial.events(0, len(trial.encoded)), trial.split.start
    ids = sorted({item.item_id for item in trial.catalogue} or {it.item_id for it in events} - {""})
    drawn = np.random.default_rng(seed).permutation(len(ids))[: max(1, int(WITHHELD * len(ids)))]
    withheld = {ids[number] for number in drawn}
    kept = ~np.isin(trial.encoded["item"], keys_of(withheld))
    kept[start:] = True
    early = [item for item in trial.catalogue if item.item_id not in withheld]
    late = [item for item in trial.catalogue if item.item_id in withheld]
    changed = _rerun(trial, list(compress(events, kept)), int(kept[:start].sum()))
    before, after = extract_features(early, ontology), extract_features(late, ontology, early)
    return changed._replace(features=before, late_features=after), sorted(withheld)


def with_shift(trial: Dataset) -> tuple[Dataset, list[str]]:
    """Move the sessions of one taste to the exam. Also returns the items that gain most by it.

    Each session becomes a visitor of its own, and takes over the starting time of another.
    """
    events, views = trial.events(0, len(trial.encoded)), trial.split.views
    past = past_of(trial.encoded, trial.split, [])
    firsts, sessions = np.unique(past.sessions, return_inverse=True)
    by_taste = np.argsort(_tastes(past, sessions), kind="stable")
    shifted = np.zeros(len(firsts), bool)
    shifted[by_taste] = np.cumsum(np.bincount(sessions)[by_taste]) > WARM_UP * len(views)
    delays = past.times[firsts][np.argsort(np.argsort(shifted, kind="stable"))] - past.times[firsts]

    moved = []
    for row, session in _with_sessions(trial, sessions):
        time = events[row].time + int(delays[session])
        moved.append(replace(events[row], visitor_id=str(session), time=time, ingestion_time=time))
    moved.sort(key=lambda event: event.time)
    start = next((at for at, it in enumerate(moved) if shifted[int(it.visitor_id)]), 0)

    gains = Counter[str]()
    for row, late in zip(views.tolist(), shifted[sessions].tolist(), strict=True):
        gains[events[row].item_id] += 4 if late else -1  # there are four times as many before
    return _rerun(trial, moved, start), [item_id for item_id, _ in gains.most_common(3)]


def _tastes(past: Past, sessions: Array) -> Array:
    """Each session's place on the axis along which sessions differ most, after popularity."""
    from sklearn.decomposition import TruncatedSVD  # it takes over a second to import

    viewed = sparse.csr_array((np.ones(len(sessions)), (sessions, past.items)))
    if min(viewed.shape) < 3:
        return np.zeros(viewed.shape[0])
    with np.errstate(invalid="ignore"):  # sessions that are all alike have no variance to explain
        axis = TruncatedSVD(2, random_state=0).fit(viewed.sign()).components_[1]
    return np.asarray(viewed @ axis / viewed.sum(axis=1))


def _with_sessions(trial: Dataset, sessions: Array) -> list[tuple[int, int]]:
    """Each event's row, and the session of its visitor's latest view if there is one."""
    of_view = dict(zip(trial.split.views.tolist(), sessions.tolist(), strict=True))
    latest, found = {}, []
    for row, visitor in enumerate(trial.encoded["visitor"].tolist()):
        if row in of_view:
            latest[visitor] = of_view[row]
        if visitor in latest:
            found.append((row, latest[visitor]))
    return found


def _rerun(trial: Dataset, events: Sequence[Event], start: int) -> Dataset:
    encoded = encode_log(events)
    changed = trial._replace(encoded=encoded, split=split_log(encoded, start))
    return changed._replace(events=lambda first, end: events[first:end])


def encode_log(events: Sequence[Event]) -> Array:
    rows: dict[str, int] = {}
    return encode(events, [rows.setdefault(it.visitor_id, len(rows)) for it in events], {})
