"""Usefulness where the next view is one of the first five of an item that was withheld.

uv run python benchmarks/new_items.py FOLDER
"""

import sys
from collections import Counter

import numpy as np
from logs import trial_in

from trodden.models.evaluation.experiments import with_new_items
from trodden.models.evaluation.past import past_of
from trodden.models.evaluation.peers.sequential_rules import GRID, SequentialRules
from trodden.models.evaluation.scores import slices_of
from trodden.models.ontology.records import Recipe
from trodden.models.recommend.keys import keys_of
from trodden.models.recommend.rules import Rules

SEEDS = range(10)
SETTINGS = {it._replace(half_life=3000.0) for it in GRID}


def main(folder):
    whole, hits, views, overall = trial_in(folder), Counter(), 0, []
    for seed in SEEDS:
        trial, withheld = with_new_items(whole, Recipe(), seed)
        exam, past = trial.exam, past_of(trial.encoded, trial.exam, [])
        scored = np.searchsorted(exam.views, exam.scored)
        new = slices_of(past, past.sessions, scored)["new_items"]
        new &= np.isin(exam.answers, keys_of(withheld))
        slates, rules = trial.scored_slates(Rules()), SequentialRules(past)
        methods = {it: past.keys[rules(it, scored[new])[:, :3]] for it in SETTINGS}
        for method, chosen in (methods | {"Trodden": slates[new]}).items():
            hits[method] += (chosen == exam.answers[new, None]).sum()
        views += new.sum()
        overall.append(exam.usefulness(slates))
    print(f"{views:,} views. On all scored views Trodden has {np.mean(overall):.3f}.")
    for method, count in hits.most_common():
        print(f"{count / views:.3f}  {method}")


if __name__ == "__main__":
    main(*sys.argv[1:])
