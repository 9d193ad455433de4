"""Reads the files that a command is given, and tells the user what was understood."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.models.errors import InputError

if TYPE_CHECKING:
    from trodden.streams.files.log import Log
    from trodden.streams.items import Item
    from trodden.streams.learning import Learning

EventsFile = Annotated[
    Path,
    typer.Argument(
        help="Events as CSV, JSON Lines, Parquet or an access log: a file, compressed or not, "
        "or a folder.",
        metavar="FILE",
    ),
]
CatalogFile = Annotated[Path | None, typer.Option(help="Items to load first.", metavar="FILE")]
OntologyFile = Annotated[
    Path | None, typer.Option(help="An editor's edges: parent, child, weight.", metavar="FILE")
]
ChosenColumns = Annotated[
    list[str] | None,
    typer.Option(help="Which column of FILE is which, as in item_id=Ref.", metavar="NAME=COLUMN"),
]
UrlPattern = Annotated[
    str | None,
    typer.Option(help="Its group is the item in a page's URL, as in /p/(.+).", metavar="REGEX"),
]
RejectedFile = Annotated[
    Path | None,
    typer.Option(help="Write FILE's rejected rows here, not to a temporary file.", metavar="OUT"),
]


def read_events(
    path: Path,
    items: "list[Item]",
    learning: "Learning",
    columns: list[str] | None = None,
    pattern: str | None = None,
    rejected: Path | None = None,
) -> "Log":
    from trodden.streams.cli.understood import tell_log
    from trodden.streams.events import deeds_in
    from trodden.streams.files.log import scan_log

    log = scan_log(path, items, deeds_in(learning.rules.rewards), _chosen(columns), pattern)
    tell_log(log, bool(items), rejected)
    return log


def read_items(
    path: Path | None,
    columns: list[str] | None = None,
    rejected: Path | None = None,
    *,
    ids_matter: bool = True,
) -> "list[Item]":
    from trodden.streams.cli.understood import tell_catalog
    from trodden.streams.files.catalog import read_catalog

    if path is None:
        return []
    catalog = read_catalog(path, _chosen(columns), ids_matter=ids_matter)
    tell_catalog(catalog, rejected)
    return catalog.items


def read_ontology(
    catalog: Path | None,
    edges: Path | None,
    columns: list[str] | None = None,
    rejected: Path | None = None,
) -> "tuple[list[Item], Learning]":
    """The items, and the settings with the editor's edges in their recipe."""
    from trodden.streams.cli.understood import tell
    from trodden.streams.files.edges import read_edges
    from trodden.streams.learning import read_learning

    learning, items = read_learning(), read_items(catalog, columns, rejected)
    if edges is None:
        return items, learning
    if catalog is None:
        raise InputError("--ontology needs the --catalog whose items it is about.")
    usable, account = read_edges(edges, items)
    tell(account, {"Edges": len(usable)})
    return items, learning._replace(recipe=learning.recipe._replace(edges=usable))


def _chosen(columns: list[str] | None) -> dict[str, str]:
    chosen = {}
    for pair in columns or ():
        name, equals, column = map(str.strip, pair.partition("="))
        if not equals or name in chosen:
            raise InputError(
                f"--column {pair} will not do. Give NAME=COLUMN, such as item_id=Ref, once a name."
            )
        chosen[name] = column
    return chosen
