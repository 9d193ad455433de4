"""What one would assemble without Trodden: Quix Streams with state, calling Vowpal Wabbit.

Each view is answered from 24 candidates with four signals each, and teaches the model what became
of the visitor's last slate. The counts stay in memory, and the visitors in RocksDB.
"""

import random
import sys
from collections import Counter, defaultdict, deque
from itertools import chain, islice
from math import log1p

from quixstreams import Application
from vowpalwabbit import Workspace

CANDIDATES = 24

site, kafka, _, scratch = sys.argv[1:]
model = Workspace("--cb_explore_adf --epsilon 0.05 --quiet")
following, views, latest = defaultdict(Counter), Counter(), deque(maxlen=4 * CANDIDATES)


def recommend(event, state):
    item, (history, pending) = event["item_id"], state.get("visitor", ([], None))
    if pending:
        lines, shown, at, chance = pending
        lines[at] = f"0:{-(item == shown)}:{chance} {lines[at]}"
        model.learn(lines)
        following[history[0]][item] += 1
    views[item] += 1
    latest.appendleft(item)

    counts = following[item]
    likely = (it for it, _ in counts.most_common(CANDIDATES))
    candidates = list(islice(dict.fromkeys(chain(likely, history, latest)), CANDIDATES))
    lines = [
        f"|c next:{log1p(counts[it]):.2f} share:{counts[it] / views[item]:.3f} "
        f"views:{log1p(views[it]):.2f} seen:{it in history:d}"
        for it in candidates
    ]
    chances = model.predict(lines)
    [at] = random.choices(range(len(lines)), chances)
    state.set("visitor", ([item, *history[:19]], (lines, candidates[at], at, chances[at])))
    others = sorted(range(len(lines)), key=chances.__getitem__, reverse=True)
    slate = islice(dict.fromkeys([at, *others]), 3)
    return {"slate_id": event["id"], "items": [candidates[it] for it in slate]}


app = Application(
    kafka, consumer_group="quix", auto_offset_reset="earliest", state_dir=scratch, loglevel="ERROR"
)
events = app.dataframe(app.topic(f"{site}.events"))
events.apply(recommend, stateful=True).to_topic(app.topic(f"{site}.recommendations"))
app.run()
