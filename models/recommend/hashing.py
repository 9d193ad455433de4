"""Stable hashes, which name items, concepts and events in all that is stored, and a hash index."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel

LOW_BITS = 0xFFFFFFFF  # of a key

_NO_NAME = xxh3_64_intdigest(b"")
_SIGN = 1 << 63  # the bit of a key
_ENTRY = np.dtype([("key", "i8"), ("row", "i8")])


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


def key_of(name: str) -> int:
    """What `keys_of` gives for one name, but sooner.

    >>> list(map(key_of, "abcd")) == keys_of("abcd").tolist()
    True
    """
    return (bits_of(name) ^ _SIGN) - _SIGN


def low_bits_of(name: str) -> int:
    """What `low_bits` makes of the name's key."""
    return bits_of(name) & LOW_BITS


def short_keys(names: Iterable[str]) -> Array:
    """Keys of concepts and terms are positive and 31 bits wide, which keeps x(s) small."""
    return np.asarray(keys_of(names) % (2**31 - 1) + 1)


@kernel
def mix(first: int, second: int) -> int:
    """Hash two integers, in order, to a non-negative one. This is SplitMix64's finaliser."""
    bits = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)))


@kernel
def uniform(seed: int, draw: int) -> float:
    """A number from 0 up to 1 that depends only on the seed and on which draw it is."""
    return mix(seed, draw) / 2.0**63


def new_index(capacity: int) -> Array:
    """An empty map from keys to the rows of a table, whose capacity is a power of two."""
    return np.zeros(2 * capacity, _ENTRY)


@kernel
def _probe(index: Array, key: int) -> int:
    at = key & (len(index) - 1)
    while index[at].key != key and index[at].row != 0:
        at = (at + 1) & (len(index) - 1)
    return at


@kernel
def row_of(index: Array, key: int) -> int:
    """Row 0 stands for anything unknown."""
    return int(index[_probe(index, key)].row)


@kernel
def low_bits(key: int) -> np.uint32:
    """They stand for a key where room is short, and a rare mistake does no harm."""
    return np.uint32(key & LOW_BITS)


@kernel
def row_of_low_bits(index: Array, bits: int) -> int:
    at = bits & (len(index) - 1)
    while low_bits(index[at].key) != bits and index[at].row != 0:
        at = (at + 1) & (len(index) - 1)
    return int(index[at].row)


@entry_kernel
def add_to_index(index: Array, keys: Array, first_row: int) -> None:
    for offset, key in enumerate(keys):
        entry = index[_probe(index, key)]
        entry.key, entry.row = key, first_row + offset
