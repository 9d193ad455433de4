"""Stores a model as named sections, each of which says how it is laid out.

So a model opens one that has fewer tables, fields or signals: what both have is kept, and the rest
starts at zero.
"""

from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from backports import zstd
from msgspec import Struct
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from trodden.models.arrays import Array
from trodden.models.errors import FormatError
from trodden.models.formats import check_format, copy_by_name
from trodden.models.recommend import format_1
from trodden.models.recommend.weights import LAYOUT, places_from

FORMAT = 2

_PIECE = 1 << 22  # bytes compressed together, so that no second copy of a table is ever made


class StoredModel(Struct, kw_only=True):
    item_ids: list[str]  # in the order of their rows
    concepts: list[str]  # likewise
    arrays: dict[str, list[bytes]]  # each table's rows that are in use, compressed in pieces
    format: int = 1  # which had neither this nor the fields below
    types: dict[str, str] = {}  # of each table, as the header of a .npy file writes it
    weight_layout: dict[str, int] = {}


def stored_model(
    item_ids: Iterable[str], concepts: Iterable[str], arrays: dict[str, Array]
) -> StoredModel:
    """It takes the arrays out of the dict, so each that nothing else holds is freed in turn."""
    types = {name: repr(dtype_to_descr(array.dtype)) for name, array in arrays.items()}
    compressed = {name: _compressed(arrays.pop(name)) for name in types}
    return StoredModel(
        item_ids=list(item_ids),
        concepts=list(concepts),
        arrays=compressed,
        format=FORMAT,
        types=types,
        weight_layout=dict(LAYOUT),
    )


def _compressed(array: Array) -> list[bytes]:
    data = array.view(np.uint8).data
    return [zstd.compress(data[at : at + _PIECE], 1) for at in range(0, len(data), _PIECE)]


def load_sections(stored: StoredModel, tables: Mapping[str, Array]) -> dict[str, int]:
    """Fill the start of each table that is stored, and return how many of its rows that is."""
    check_format("The model", stored.format, FORMAT)
    layout = format_1.WEIGHT_LAYOUT if stored.format == 1 else stored.weight_layout
    rows = {}
    for name, dtype, pieces in _sections(stored):
        table = tables.get(name)
        if name == "weights":
            places, weights = places_from(layout), _decompressed(pieces, dtype)
            if len(weights) != len(places):
                raise wrong_size(name)
            tables[name][:] = 0
            tables[name][places[places >= 0]] = weights[places >= 0]
        elif table is not None and table.dtype == dtype:
            rows[name] = _fill(table.view(np.uint8), pieces, name) // dtype.itemsize
        elif table is not None:
            older = _decompressed(pieces, dtype)
            copy_by_name(table, older)
            rows[name] = len(older)
    return rows


def wrong_size(name: str) -> FormatError:
    return FormatError(f"The stored model's {name} do not have the size that they should.")


def _sections(stored: StoredModel) -> Iterator[tuple[str, np.dtype[np.generic], list[bytes]]]:
    for name, pieces in stored.arrays.items():
        if stored.format == 1:
            yield *format_1.TABLES[name], pieces
        else:
            yield name, descr_to_dtype(literal_eval(stored.types[name])), pieces


def _decompressed(pieces: Iterable[bytes], dtype: np.dtype[np.generic]) -> Array:
    return np.frombuffer(b"".join(map(zstd.decompress, pieces)), dtype)


def _fill(data: Array, pieces: Iterable[bytes], name: str) -> int:
    filled = 0
    for piece in map(zstd.decompress, pieces):
        if filled + len(piece) > len(data):
            raise wrong_size(name)
        data[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
        filled += len(piece)
    return filled
