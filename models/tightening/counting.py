"""Counts how many of some items hold each value: common values in bitmaps, rare ones in lists."""

import numpy as np
from scipy.sparse import csc_array

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel, kernel

_COMMON = 1 / 64  # of the items. A word of a bitmap then holds one, on average


class FacetCounter:
    def __init__(self, postings: csc_array) -> None:
        """`postings` says for each item which values it has."""
        items, values = postings.shape
        is_common = np.diff(postings.indptr) > _COMMON * items
        self._values, self._common = values, np.flatnonzero(is_common)
        self._bitmaps = np.zeros((items // 64 + 1, len(self._common)), np.uint64)
        for column, value in enumerate(self._common):
            rows = postings.indices[postings.indptr[value] : postings.indptr[value + 1]]
            self._bitmaps[:, column] = _bitmap(rows.astype(np.uint32), len(self._bitmaps))
        rare = postings[:, ~is_common].tocsr()
        self._bounds = rare.indptr.astype(np.uint32)
        self._rare = np.flatnonzero(~is_common)[rare.indices].astype(np.uint32)

    def of(self, rows: Array) -> Array:
        rows, tallies = rows.astype(np.uint32), np.zeros(self._values, np.int32)
        _count_rare(rows, self._bounds, self._rare, tallies)
        tallies[self._common] = _count_common(_bitmap(rows, len(self._bitmaps)), self._bitmaps)
        return tallies


@entry_kernel
def _bitmap(rows: Array, words: int) -> Array:
    bitmap = np.zeros(words, np.uint64)
    for row in rows:
        bitmap[row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    return bitmap


@entry_kernel
def _count_rare(rows: Array, bounds: Array, values: Array, tallies: Array) -> None:
    for row in rows:
        for at in range(bounds[row], bounds[row + 1]):
            tallies[values[np.uint64(at)]] += 1


@entry_kernel
def _count_common(chosen: Array, bitmaps: Array) -> Array:
    tallies = np.zeros(bitmaps.shape[1], np.uint64)
    for word in np.flatnonzero(chosen):
        mask, held = chosen[word], bitmaps[word]
        for value in range(len(held)):
            tallies[value] += _ones(mask & held[value])
    return tallies


@kernel
def _ones(bits: np.uint64) -> np.uint64:
    """The compiler knows this idiom, and uses the processor's own instruction for it."""
    u = np.uint64
    bits -= (bits >> u(1)) & u(0x5555555555555555)
    bits = (bits & u(0x3333333333333333)) + ((bits >> u(2)) & u(0x3333333333333333))
    return (((bits + (bits >> u(4))) & u(0x0F0F0F0F0F0F0F0F)) * u(0x0101010101010101)) >> u(56)
