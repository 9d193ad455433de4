"""Gives a record's fields the names of a log's columns."""

from collections.abc import Mapping
from functools import lru_cache

from trodden.models.errors import InputError
from trodden.streams.files.columns import ColumnNames
from trodden.streams.files.formats.records.fields import ID_COLUMNS, Fields, at_path, is_object
from trodden.streams.files.formats.records.rows import as_text
from trodden.streams.files.formats.records.trackers import TRACKED, tracker_of
from trodden.streams.files.logs.columns import LOG_COLUMNS, REQUEST_COLUMNS
from trodden.streams.files.table import NO_VALUE

Cells = dict[str, str]  # with no column that is empty

_COLUMNS = LOG_COLUMNS._replace(optional=(*LOG_COLUMNS.optional, "slate_id"))
# A login needs two ids, of which a log's columns have only one.
_OF_A_LOGIN = ColumnNames(
    (),
    ("anonymous_id", "user_id"),
    {"anonymous_id": ["previous_id"], "user_id": ["customer_id", "member_id", "uid"]},
)
_ALL = ColumnNames((), (*_COLUMNS.names, *_OF_A_LOGIN.names))
_NO_VALUE = frozenset(["", *NO_VALUE])


class RowReader:
    """A field that is null counts as absent, so that the next best takes its place."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        self._chosen = _ALL.choosing(chosen).chosen
        # Those of a web server's log are not read, so two of them can leave no doubt.
        unread = dict.fromkeys(REQUEST_COLUMNS, "")
        own = {name: path for name, path in chosen.items() if name in _COLUMNS.names}
        self._columns = _COLUMNS.choosing(unread | own)
        self._paths = [path for path in own.values() if "." in path]
        self._sources = lru_cache(1024)(self._sources_among)

    def row(self, record: Fields) -> Cells:
        if tracker := tracker_of(record):
            named = tracker.read(record)
            for name, path in self._chosen.items():
                named[name] = tracker.value_at(record, path)
            named[TRACKED] = "yes"
        else:
            given = self._given(record)
            named = {name: given[field] for name, field in self._sources(tuple(given)).items()}
            for name in ID_COLUMNS:
                if is_object(named.get(name)):
                    del named[name]
        return _as_row(named)

    def login(self, record: Fields) -> Cells:
        fields = tuple(field for field, it in record.items() if it is not None)
        named = {name: record[it] for name, it in _matched(_OF_A_LOGIN, fields).items()}
        value_at = tracker.value_at if (tracker := tracker_of(record)) else at_path
        for name in self._chosen.keys() & _OF_A_LOGIN.names:
            named[name] = value_at(record, self._chosen[name])
        return _as_row(named)

    def understood(self, record: Fields) -> tuple[str, dict[str, str]]:
        """The record's format, and the field from which each column comes."""
        if tracker := tracker_of(record):
            return tracker.name, {**tracker.sources, **self._chosen}
        return "JSON", self._sources(tuple(self._given(record)))

    def _given(self, record: Fields) -> Fields:
        given = {field: it for field, it in record.items() if it is not None and it != ""}
        for path in self._paths:
            if (found := at_path(record, path)) is not None:
                given[path] = found
        for path in self._paths:  # an object such as `user` is not itself a column
            given.pop(path.partition(".")[0], None)
        return given

    def _sources_among(self, fields: tuple[str, ...]) -> dict[str, str]:
        return _matched(self._columns, fields)


def _matched(columns: ColumnNames, fields: tuple[str, ...]) -> dict[str, str]:
    try:
        names = columns.renamed(fields)
    except InputError as error:
        raise ValueError(str(error).replace("or, for FILE,", "or")) from None
    return {name: field for name, field in zip(names, fields, strict=True) if name}


def _as_row(named: Fields) -> Cells:
    return {
        name: text
        for name, it in named.items()
        if it is not None
        and (text := (it if type(it) is str else as_text(it)).strip()) not in _NO_VALUE
    }
