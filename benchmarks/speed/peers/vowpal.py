"""Prints Vowpal Wabbit's CPU microseconds to rank a view's candidates and learn the outcome.

It is given each view's lines ready made, and parses them once for both.
"""

import json
import random
import sys
import time

from vowpalwabbit import Workspace

views = json.load(sys.stdin)
model = Workspace("--cb_explore_adf --epsilon 0.05 --quiet")
began = time.process_time()
for lines, viewed_next in views:
    examples = model.parse(lines)
    chances = model.predict(examples)
    [shown] = random.choices(range(len(lines)), chances)
    examples[shown].set_label_string(f"0:{-(shown == viewed_next)}:{chances[shown]}")
    model.learn(examples)
    model.finish_example(examples)
print(1e6 * (time.process_time() - began) / len(views))
