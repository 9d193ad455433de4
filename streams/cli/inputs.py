"""Reads the files that a command is given, and tells the user what was left out."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.errors import InputError
from streams.cli.output import note_rejected

if TYPE_CHECKING:
    from streams.events import Item
    from streams.files.log import Log
    from streams.learning import Learning

EventsFile = Annotated[
    Path, typer.Argument(help="Events as CSV or JSON Lines, plain or gzipped.", metavar="FILE")
]
CatalogFile = Annotated[Path | None, typer.Option(help="Items to load first.", metavar="FILE")]
OntologyFile = Annotated[
    Path | None, typer.Option(help="An editor's edges: parent, child, weight.", metavar="FILE")
]


def read_events(path: Path, items: "list[Item]", learning: "Learning") -> "Log":
    from streams.events import deeds_in
    from streams.files.log import read_log

    log = read_log(path, items, deeds_in(learning.rules.rewards))
    note_rejected(path, log.rejected)
    return log


def read_items(path: Path | None, *, ids_matter: bool = True) -> "list[Item]":
    from streams.files.catalog import read_catalog

    if path is None:
        return []
    items, rejected, id_column = read_catalog(path, ids_matter=ids_matter)
    if ids_matter and id_column != "item_id":
        print(f"{path} has no item_id, so its ids are those in {id_column!r}.", file=sys.stderr)
    note_rejected(path, rejected)
    return items


def read_ontology(catalog: Path | None, edges: Path | None) -> "tuple[list[Item], Learning]":
    """The items, and the settings with the editor's edges in their recipe."""
    from streams.files.edges import read_edges
    from streams.learning import read_learning

    learning, items = read_learning(), read_items(catalog)
    if edges is None:
        return items, learning
    if catalog is None:
        raise InputError("--ontology needs the --catalog whose items it is about.")
    usable, rejected = read_edges(edges, items)
    note_rejected(edges, rejected)
    return items, learning._replace(recipe=learning.recipe._replace(edges=usable))
