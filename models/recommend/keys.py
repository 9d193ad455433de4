"""Stable hashes: how items, concepts and events are named in everything that is stored."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from models.kernel import Array, kernel

_NO_NAME = np.uint64(xxh3_64_intdigest(b""))


def keys_of(names: Iterable[str]) -> Array:
    """Return a 64-bit key for each name, the same in every process. The empty name has key 0."""
    digests = np.fromiter(map(xxh3_64_intdigest, map(str.encode, names)), np.uint64)
    return (digests ^ _NO_NAME).view(np.int64)


@kernel
def mix(first: int, second: int) -> int:
    """Hash two integers, in order, to a non-negative one."""
    bits = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)))
