"""The two recommenders that Preda et al. compare with.

Like every baseline, each returns a ranking of item numbers for each query. The queries are views,
in order of time.
"""

import numpy as np

from trodden.models.arrays import Array
from trodden.models.evaluation.baselines.top import TOP, offer, write
from trodden.models.evaluation.view_log import DEPTH, ViewLog
from trodden.models.kernel import entry_kernel

_REACH = 5  # how far apart two views may be; pairing a whole session makes a weaker baseline


@entry_kernel
def top_from_category(log: ViewLog, queries: Array) -> Array:
    """The most viewed items of the current item's first category."""
    rankings, done = np.zeros((len(queries), DEPTH), np.int32), 0
    counts, tops = np.zeros(len(log.keys)), np.zeros(len(log.keys) + 1, TOP)
    for view, item in enumerate(log.items):
        counts[item] += 1
        offer(tops[0], item, counts[item])
        offer(tops[log.categories[item]], item, counts[item])
        if done < len(queries) and view == queries[done]:
            write(rankings[done], log, view, tops[log.categories[item]], tops[0])
            done += 1
    return rankings


@entry_kernel
def item_to_item(log: ViewLog, queries: Array) -> Array:
    """The items that have most often been viewed near the current item in a session."""
    rankings, done, size = np.zeros((len(queries), DEPTH), np.int32), 0, len(log.keys)
    counts, tops = np.zeros(size), np.zeros(size, TOP)
    shared = {0: 0.0}  # by pair of items
    met = np.full(size, -1)  # the latest view that the item was found near
    for view, item in enumerate(log.items):
        earlier = log.previous[view]
        others: list[int] = []
        for _ in range(_REACH):
            if earlier < 0:
                break
            if met[log.items[earlier]] != view:
                met[log.items[earlier]] = view
                others.append(log.items[earlier])
            earlier = log.previous[earlier]
        if met[item] != view:
            counts[item] += 1
            offer(tops[0], item, counts[item])
            for other in others:
                pair = min(item, other) * size + max(item, other)
                shared[pair] = times = shared.get(pair, 0.0) + 1
                offer(tops[item], other, times)
                offer(tops[other], item, times)
        if done < len(queries) and view == queries[done]:
            write(rankings[done], log, view, tops[item], tops[0])
            done += 1
    return rankings
