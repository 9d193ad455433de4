"""Reads the category paths of a catalogue."""

from itertools import accumulate

CATEGORIES = "categories"  # the feature that searches know them by


def paths_of(categories: str) -> list[list[str]]:
    """The concepts on each path. Spacing makes no difference.

    A concept is named by its whole path, so `Men > Shoes` and `Women > Shoes` are two concepts.

    >>> paths_of("Music>Jazz | Sale")
    [['Music', 'Music > Jazz'], ['Sale']]
    """
    tidy = " ".join(categories.split())
    names = (filter(None, map(str.strip, path.split(">"))) for path in tidy.split("|"))
    return [list(accumulate(path, "{} > {}".format)) for path in names]


def concept_named(path: str) -> str:
    """The ontology's name for the end of the first path, whatever its letter case."""
    return "".join(paths_of(path.casefold())[0][-1:])
