"""Cuts texts at their spaces and numbers the pieces, without making a string of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.recommend.hashing import add_to_index, mix, new_index, row_of

_SPACE = ord(" ")


class Cut(NamedTuple):
    """Some texts, as the numbers of their pieces end to end, and where each text's start."""

    numbers: Array
    bounds: Array


class Pieces:
    def __init__(self) -> None:
        self.known = [""]  # by number
        self._index = new_index(1)

    def cut(self, texts: Sequence[str]) -> Cut:
        encoded = [text.encode(errors="replace") for text in texts]
        data, ends = b" ".join([*encoded, b""]), np.cumsum([1 + len(it) for it in encoded])
        most = len(data) // 2
        self._make_room(2 * len(self.known) + most)
        cut = Cut(np.empty(most, np.int32), np.zeros(len(texts) + 1, np.int32))
        spans, first = np.empty((most, 2), np.int64), len(self.known)
        new = _number(np.frombuffer(data, np.uint8), ends, self._index, first, cut, spans)
        self.known += [data[start:end].decode() for start, end in spans[:new].tolist()]
        return Cut(cut.numbers[: cut.bounds[-1]].copy(), cut.bounds)

    def _make_room(self, pieces: int) -> None:
        if pieces >= len(self._index):  # since few are new, it stays far from full
            keys = np.zeros(len(self.known), np.int64)
            keys[self._index["row"]] = self._index["key"]
            self._index = new_index(1 << pieces.bit_length())
            add_to_index(self._index, keys[1:], 1)


@entry_kernel
def _number(data: Array, ends: Array, index: Array, first: int, cut: Cut, spans: Array) -> int:
    """Return how many pieces are new. They are numbered from `first`, and lie at `spans`."""
    start = count = new = 0
    key = np.zeros(1, np.int64)
    for text, end in enumerate(ends):
        digest = np.uint64(0)
        for at in range(start, end):
            if data[at] > _SPACE:
                digest = (digest ^ data[at]) * np.uint64(0x100000001B3)
                continue
            if at > start:
                key[0] = mix(int(np.int64(digest)), at - start)
                number = row_of(index, key[0])
                if number == 0:
                    number = first + new
                    spans[new, 0], spans[new, 1] = start, at
                    add_to_index(index, key, number)
                    new += 1
                cut.numbers[count] = number
                count += 1
            start, digest = at + 1, np.uint64(0)
        cut.bounds[text + 1] = count
    return new
