"""A long list whose values lie in one buffer: it takes little room, and processes can map it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar, overload

import numpy as np
from msgspec import msgpack

from trodden.models.arrays import Array

LOOSE = 1 << 15  # values. So a short list is never packed, and is as quick as Python's own

_SLICE = 1024  # values
_ARRAY_32 = b"\xdd"  # how MessagePack starts a list, before its length

Value = TypeVar("Value", str, bytes)
_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder().decode


class PackedList(Sequence[Value]):
    """The latest values stay loose until there are enough to pack. Changes are kept beside them.

    What is packed is never written to again, so other threads may read while one writes.
    """

    def __init__(self, values: Iterable[Value] = (), most_loose: int = 0) -> None:
        self._data, self._bounds = np.zeros(0, np.uint8).data, np.zeros(1, np.int64).data
        self._tail: tuple[int, list[Value]] = 0, []  # how many are packed, and those after them
        self._changed: dict[int, Value] = {}
        self._most_loose = most_loose or LOOSE
        self.extend(values)

    def __getstate__(self) -> tuple[Array, Array, int]:
        """Arrays, which a pickle can keep in files of their own."""
        whole: PackedList[Value] = self
        if self._changed or self._tail[1] or self._bounds[len(self)] > len(self._data):
            whole = PackedList((), self._most_loose)
            whole._data = np.zeros(2 * self._bounds[self._tail[0]], np.uint8).data  # room to grow
            whole.extend(self)
            whole.pack()
        bounds = np.asarray(whole._bounds[: len(whole) + 1])
        return np.asarray(whole._data)[: bounds[-1]], bounds, self._most_loose

    def __setstate__(self, state: tuple[Array, Array, int]) -> None:
        data, bounds, self._most_loose = state
        self._data, self._bounds = data.data, bounds.data
        self._tail, self._changed = (len(bounds) - 1, []), {}

    def __len__(self) -> int:
        packed, loose = self._tail
        return packed + len(loose)

    @overload
    def __getitem__(self, at: int) -> Value: ...
    @overload
    def __getitem__(self, at: slice) -> list[Value]: ...
    def __getitem__(self, at: int | slice) -> Any:
        """It takes no negative place, and no step."""
        if isinstance(at, slice):
            return self._between(*at.indices(len(self))[:2])
        packed, loose = self._tail
        if at >= packed:
            return loose[at - packed]
        if at in self._changed:
            return self._changed[at]
        return _decode(self._read(self._bounds[at], self._bounds[at + 1]))

    def __iter__(self) -> Iterator[Value]:
        return chain.from_iterable(self[at : at + _SLICE] for at in range(0, len(self), _SLICE))

    def __setitem__(self, at: int, value: Value) -> None:
        packed, loose = self._tail
        if at < packed:
            self._changed[at] = value
        else:
            loose[at - packed] = value

    def append(self, value: Value) -> None:
        if len(self._tail[1]) >= self._most_loose:
            self.pack()
        self._tail[1].append(value)

    def extend(self, values: Iterable[Value]) -> None:
        rest = iter(values)
        for value in rest:
            self.append(value)
            self._tail[1].extend(islice(rest, self._most_loose - len(self._tail[1])))

    def pack(self) -> None:
        packed, loose = self._tail
        encoded, start = list(map(_encode, loose)), self._bounds[packed]
        self._write(start, b"".join(encoded))
        ends = start + np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
        self._bounds = _written(self._bounds, packed + 1, ends)
        self._tail = packed + len(loose), []

    def take(self, places: Array) -> list[Value]:
        """The values that were packed at these places."""
        bounds = np.asarray(self._bounds)
        encoded = map(self._read, bounds[places].tolist(), bounds[places + 1].tolist())
        return _decode_all(len(places), *encoded)

    def _between(self, start: int, stop: int) -> list[Value]:
        packed, loose = self._tail
        first, last = min(start, packed), min(max(start, stop), packed)
        values = _decode_all(last - first, self._read(self._bounds[first], self._bounds[last]))
        for at in filter(self._changed.__contains__, range(first, last)) if self._changed else ():
            values[at - first] = self._changed[at]
        return values + loose[start - first : max(stop - packed, 0)]

    def _read(self, start: int, end: int) -> bytes | memoryview:
        return self._data[start:end]

    def _write(self, start: int, data: bytes) -> None:
        self._data = _written(self._data, start, np.frombuffer(data, np.uint8))


def _decode_all(count: int, *encoded: bytes | memoryview) -> list[Any]:
    values: list[Any] = _decode(b"".join([_ARRAY_32, count.to_bytes(4), *encoded]))
    return values


def _written(buffer: memoryview, start: int, more: Array) -> memoryview:
    """The same buffer if it has the room, or else a copy that has twice as much as it needs."""
    array, end = np.asarray(buffer), start + len(more)
    if end > len(array):
        array = np.zeros(2 * end, more.dtype)  # memory that is never written to takes no room
        array[:start] = buffer[:start]
    array[start:end] = more
    return array.data
