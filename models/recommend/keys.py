"""Stable hashes: how items, concepts and events are named in everything that is stored."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from xxhash import xxh3_64_intdigest

from models.arrays import Array

_NO_NAME = xxh3_64_intdigest(b"")


def bits_of(name: str) -> int:
    """A name's key, read as an unsigned number."""
    return xxh3_64_intdigest(name.encode()) ^ _NO_NAME if name else 0


_recurring = lru_cache(1 << 14)(bits_of)


def keys_of(names: Iterable[str]) -> Array:
    """Return a 64-bit key for each name, the same in every process. The empty name has key 0."""
    return np.fromiter(map(bits_of, names), np.uint64).view(np.int64)


def short_keys(names: Iterable[str]) -> Array:
    """Keys of concepts and terms are positive and 31 bits wide, which keeps x(s) small."""
    return np.fromiter(map(_recurring, names), np.uint64).view(np.int64) % (2**31 - 1) + 1
