"""Keeps a catalogue's records in little memory, by compressing neighbours together."""

from collections.abc import Mapping
from itertools import groupby

from backports import zstd
from msgspec import msgpack

_BLOCK = 16  # records

_decode = msgpack.Decoder(list[bytes]).decode


class CompressedRecords:
    """A record for each row, and b"" where there is none."""

    def __init__(self) -> None:
        self._blocks: dict[int, bytes] = {}
        self._compressor = zstd.ZstdCompressor(level=1)

    def record(self, row: int) -> bytes:
        return self._opened(row // _BLOCK)[row % _BLOCK]

    def put(self, records: Mapping[int, bytes]) -> None:
        for block, rows in groupby(sorted(records), lambda row: row // _BLOCK):
            held = self._opened(block)
            for row in rows:
                held[row % _BLOCK] = records[row]
            packed = self._compressor.compress(msgpack.encode(held), self._compressor.FLUSH_FRAME)
            self._blocks[block] = packed

    def _opened(self, block: int) -> list[bytes]:
        packed = self._blocks.get(block)
        return _decode(zstd.decompress(packed)) if packed else [b""] * _BLOCK
