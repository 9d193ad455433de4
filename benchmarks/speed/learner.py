"""Ranking and learning with no servers, beside Vowpal Wabbit on the same candidates and signals.

Trodden's time includes finding the candidates and working out the signals. The peer's does not.
"""

import json
import subprocess
import time
from itertools import islice

from benchmarks.speed.bench import PEERS
from benchmarks.speed.figures import Figure
from benchmarks.speed.loads import events_in
from trodden.models.learner import InMemoryLearner
from trodden.models.ontology.catalogue import extract_features
from trodden.models.ontology.records import OntologyConfig
from trodden.models.pipeline import warm_up
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.signals import SIGNALS
from trodden.models.recommend.visitor.storage import unpack
from trodden.streams.files.catalogues.catalog import read_catalog

BATCH = 4000
PEER_VIEWS = 5000


def measure(bench):
    warm_up()
    learner, events = InMemoryLearner(Model()), events_in(bench.log)
    learner.model.upsert(extract_features(read_catalog(bench.catalog).items, OntologyConfig()))
    seconds, views, held_back = 0, 0, list(islice(events, PEER_VIEWS))
    while more := list(islice(events, BATCH)):
        batch, held_back = held_back[: len(more)], held_back[len(more) :] + more
        began = time.process_time()
        learner.learn(batch)
        seconds, views = seconds + time.process_time() - began, views + len(batch)

    examples = json.dumps(_examples(learner, held_back)).encode()
    peer = subprocess.check_output([bench.peers_python, PEERS / "vowpal.py"], input=examples)
    what = "Rank and learn, views a CPU-second; Vowpal Wabbit"
    yield Figure(what, views / seconds, 1e6 / float(peer), 10, 25, more_is_better=True)


def _examples(learner, events):
    """For each view, a line of signals for each candidate, and which was viewed next, if any."""
    examples, pending = [], {}
    for event in events:
        if event.visitor_id in pending:
            example, candidates = pending[event.visitor_id]
            example[1] = candidates.index(event.item_id) if event.item_id in candidates else None
        learner.learn([event])
        [visitor] = unpack([learner.states[event.visitor_id]])
        candidates = list(filter(None, learner.model.ids_of(visitor["candidates"])))
        lines = [
            "|c " + " ".join(f"{at}:{level / 64:.3g}" for at, level in enumerate(signals) if level)
            for signals in visitor["signals"][:SIGNALS, : len(candidates)].T.tolist()
        ]
        examples.append([lines, None])
        pending[event.visitor_id] = examples[-1], candidates
    return [example for example in examples if example[0]]
