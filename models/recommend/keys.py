"""Stable hashes: how items, concepts and events are named in everything that is stored."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from trodden.models.arrays import Array

_NO_NAME = xxh3_64_intdigest(b"")


def keys_of(names: Iterable[str]) -> Array:
    """Return a 64-bit key for each name, the same in every process. The empty name has key 0."""
    digests = np.fromiter(map(xxh3_64_intdigest, map(str.encode, names)), np.uint64)
    return (digests ^ _NO_NAME).view(np.int64)


def bits_of(name: str) -> int:
    """One name's key, read as an unsigned number.

    >>> [bits_of("a"), bits_of("")] == keys_of(["a", ""]).view(np.uint64).tolist()
    True
    """
    return xxh3_64_intdigest(name.encode()) ^ _NO_NAME if name else 0


def short_keys(names: Iterable[str]) -> Array:
    """Keys of concepts and terms are positive and 31 bits wide, which keeps x(s) small."""
    return np.asarray(keys_of(names) % (2**31 - 1) + 1)
