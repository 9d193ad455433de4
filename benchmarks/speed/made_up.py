"""Makes up catalogues and logs of any size. Nothing in Trodden was tuned to them."""

import numpy as np
import polars as pl

from trodden.streams.files.logs.times import ISO_UTC

AT_ONCE = 100_000
SHELVES = 2000  # categories of the third level
SESSION = 10  # views

_SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in "aeiou"]
_WORDS = pl.Series([a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in _SYLLABLES[:9]])
_MONTH = 30 * 24 * 3600 * 1000


def item_id(number):
    return f"item-{number}"


def skewed(random, choices, size):
    """Numbers below `choices` by Zipf's law: the nth comes about 1/n as often as the first."""
    return ((choices + 1) ** random.random(size)).astype(np.int64) - 1


def write_catalog(path, items):
    """A title, a three-level category, a price, two links, three features and 20 words of prose."""
    random = np.random.default_rng(0)

    def words(rows, each, choices):
        drawn = (pl.lit(_WORDS[skewed(random, choices, rows) * 7919 % len(_WORDS)]) for _ in each)
        return pl.concat_str(drawn, separator=" ")

    with path.open("wb") as file:
        for start in range(0, items, AT_ONCE):
            numbers = np.arange(start, min(start + AT_ONCE, items))
            rows, number, shelf = len(numbers), pl.lit(numbers), numbers % SHELVES
            levels = (pl.lit(_WORDS[shelf // it]) for it in (100, 10, 1))
            pl.select(
                item_id=pl.format("item-{}", number),
                title=words(rows, range(4), len(_WORDS)),
                categories=pl.concat_str(levels, separator=" > "),
                price=pl.lit(random.lognormal(3, 1, rows).round(2)),
                url=pl.format("https://shop.example/products/{}", number),
                image=pl.format("https://shop.example/images/{}.jpg", number),
                brand=words(rows, range(1), 2000),
                colour=words(rows, range(1), 20),
                size=words(rows, range(1), 8),
                description=words(rows, range(20), len(_WORDS)),
            ).write_csv(file, include_header=not start)
    return path


def views(events, items):
    """Yield tables of views. Each visitor has one session, and the sessions overlap.

    A session starts at an item drawn by popularity. Each item has its own likely successors, all
    over the catalogue, and one view in five goes to any item at all.
    """
    random = np.random.default_rng(1)
    for start in range(0, events, AT_ONCE):
        sessions = min(AT_ONCE, events - start) // SESSION
        path = [skewed(random, items, sessions)]
        for _ in range(SESSION - 1):
            usual = (path[-1] * 31 + 7919 * (1 + skewed(random, 30, sessions))) % items
            anywhere = random.integers(items, size=sessions)
            path.append(np.where(random.random(sessions) < 0.2, anywhere, usual))
        visitors = np.tile(start // SESSION + np.arange(sessions), SESSION)
        pauses = random.integers(1000, 60_000, (SESSION, sessions)).cumsum(axis=0).ravel()
        times = 1_700_000_000_000 + visitors * (_MONTH // 10**6) + pauses
        yield pl.select(
            timestamp=pl.from_epoch(pl.lit(times), "ms").dt.to_string(ISO_UTC),
            visitor_id=pl.format("visitor-{}", pl.lit(visitors)),
            item_id=pl.format("item-{}", pl.lit(np.concatenate(path))),
        ).sort("timestamp")


def write_log(path, events, items):
    with path.open("wb") as file:
        for number, rows in enumerate(views(events, items)):
            rows.write_csv(file, include_header=not number)
    return path
