"""A packed list that spills into a temporary file, for what is bulky and seldom read."""

import logging
import os
import weakref
from tempfile import TemporaryFile
from typing import IO

from trodden.models.packed import PackedList, Value

_MOST_CHANGED = 1 / 4  # of the values, since their replacements are in memory

_log = logging.getLogger(__name__)


class SpilledList(PackedList[Value]):
    """The system keeps the file's pages in memory only while nothing else needs the room.

    The file goes on from the buffer, which is empty unless it comes from a pickle.
    """

    _file: IO[bytes] | None = None

    def pack(self) -> None:
        try:
            super().pack()
        except OSError as error:
            _log.warning("The catalogue takes more memory, since TMPDIR cannot hold it: %s", error)
            self._most_loose *= 2

    def repacked(self) -> "SpilledList[Value]":
        """Itself, or after many changes a copy that has them in its file."""
        is_outdated = len(self._changed) > _MOST_CHANGED * len(self)
        return SpilledList(self, self._most_loose) if is_outdated else self

    def _read(self, start: int, end: int) -> bytes | memoryview:
        held = len(self._data)
        if self._file is None or end <= held:
            return self._data[start:end]
        spilled = os.pread(self._file.fileno(), end - max(start, held), max(start - held, 0))
        return spilled if start >= held else b"".join([self._data[start:], spilled])

    def _write(self, start: int, data: bytes) -> None:
        if self._file is None:
            self._file = TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        rest, end = memoryview(data), start + len(data) - len(self._data)
        while rest:
            rest = rest[os.pwrite(self._file.fileno(), rest, end - len(rest)) :]
