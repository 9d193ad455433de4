"""Splits texts at their spaces and numbers the tokens, without making a string of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.models.arrays import Array
from trodden.models.kernel import entry_kernel
from trodden.models.recommend.hashing import add_to_index, mix, new_index, row_of

_SPACE = ord(" ")


class Tokens(NamedTuple):
    """Some texts, as the numbers of their tokens end to end, and where each text starts."""

    numbers: Array
    bounds: Array


class Tokenizer:
    def __init__(self) -> None:
        self.vocabulary = [""]  # by number
        self._index = new_index(1)

    def split(self, texts: Sequence[str]) -> Tokens:
        encoded = [text.encode(errors="replace") for text in texts]
        data, ends = b" ".join([*encoded, b""]), np.cumsum([1 + len(it) for it in encoded])
        most = len(data) // 2
        self._make_room(2 * len(self.vocabulary) + most)
        tokens = Tokens(np.empty(most, np.int32), np.zeros(len(texts) + 1, np.int32))
        spans, first = np.empty((most, 2), np.int64), len(self.vocabulary)
        new = _number(np.frombuffer(data, np.uint8), ends, self._index, first, tokens, spans)
        self.vocabulary += [data[start:end].decode() for start, end in spans[:new].tolist()]
        return Tokens(tokens.numbers[: tokens.bounds[-1]].copy(), tokens.bounds)

    def _make_room(self, entries: int) -> None:
        if entries >= len(self._index):  # since few are new, it stays far from full
            keys = np.zeros(len(self.vocabulary), np.int64)
            keys[self._index["row"]] = self._index["key"]
            self._index = new_index(1 << entries.bit_length())
            add_to_index(self._index, keys[1:], 1)


@entry_kernel
def _number(
    data: Array, ends: Array, index: Array, first: int, tokens: Tokens, spans: Array
) -> int:
    """Return how many tokens are new. They are numbered from `first`, and lie at `spans`."""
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
                tokens.numbers[count] = number
                count += 1
            start, digest = at + 1, np.uint64(0)
        tokens.bounds[text + 1] = count
    return new
