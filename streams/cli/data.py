"""The commands that take files."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.errors import InputError
from streams.cli.output import AsJson, note_rejected, print_fields, print_json
from streams.local.home import find_site
from streams.settings import read_settings

if TYPE_CHECKING:
    from streams.events import Item
    from streams.files.log import Log

EventsFile = Annotated[
    Path, typer.Argument(help="Events as CSV or JSON Lines, plain or gzipped.", metavar="FILE")
]
CatalogFile = Annotated[Path | None, typer.Option(help="Items to load first.", metavar="FILE")]

_METHODS = {
    "trodden": "Trodden",
    "top_n_category": "Top-N from category",
    "item_to_item": "Item-to-item",
}


def load(
    file: Annotated[Path, typer.Argument(help="Items as CSV or JSON Lines, plain or gzipped.")],
) -> None:
    """Publish items and their categories, and wait until the model has them."""
    from streams.jobs.feeding import feeding

    items = read_items(file)
    site = find_site(read_settings())

    async def run() -> None:
        async with feeding(site) as feed:
            await feed.load_catalog(items)

    asyncio.run(run())
    print(f"Loaded {len(items):,} items.")


def replay(
    file: EventsFile,
    catalog: CatalogFile = None,
    speed: Annotated[
        float | None, typer.Option(help="Times real time. Without it, as fast as the workers go.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send past events through the running service, and score the slates that come out."""
    from streams.jobs.feeding import feeding
    from streams.jobs.replay import Replay, Report

    if speed is not None and not speed > 0:
        raise InputError("--speed must be above 0. Leave it out for full speed.")
    items = read_items(catalog)
    log = _read_log(file, items)
    site = find_site(read_settings())

    async def run() -> Report:
        async with feeding(site) as feed:
            await feed.load_catalog(items)
            with _progress("Replaying", len(log.rows)) as show:
                return await Replay(feed, log, show).run(speed)

    report = asyncio.run(run())
    if as_json:
        print_json(report)
        return
    asides = {
        "Sent by an earlier replay": report.skipped,
        "Late, so not learned": report.late,
        "Repeats": report.repeats,
        "Impossible in their search": report.impossible,
    }
    print_fields(
        {"Events": report.events, "Rejected": report.rejected}
        | {name: number for name, number in asides.items() if number}
        | {"Scored views": report.scored, "Usefulness": report.usefulness}
    )


def evaluate(
    file: EventsFile,
    catalog: CatalogFile = None,
    slates: Annotated[
        Path | None, typer.Option(help="Write every view's slate to this CSV file.", metavar="OUT")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the learner and two baselines on past events. It needs no servers."""
    from models.evaluation.comparison import compare
    from models.evaluation.protocol import set_exam
    from models.recommend.event import Event
    from streams.files.slates import check_writable, write_slates

    combine = read_settings().influence
    items = read_items(catalog)
    log, categories = _read_log(file, items), {item.item_id: item.categories for item in items}
    if slates:
        check_writable(slates, inputs=[file, catalog] if catalog else [file])

    def batches() -> Iterator[list[Event]]:
        done = 0
        for batch in log.batches():
            yield batch
            show(done := done + len(batch))

    with _progress("Evaluating", len(log.rows)) as show:
        events = log.encoded()
        exam = set_exam(events)
        result = compare(batches(), events["item"], exam, categories, combine)
    if slates:
        write_slates(slates, log, result.slates, result.model)

    counts = {"events": len(log.rows), "rejected": len(log.rejected), "scored": len(exam.scored)}
    if as_json:
        methods = {method: {"usefulness": share} for method, share in result.usefulness.items()}
        print_json(counts | {"methods": methods})
    else:
        print("Usefulness on {scored:,} scored views of {events:,} events".format_map(counts))
        print_fields({_METHODS[method]: share for method, share in result.usefulness.items()})


def _read_log(path: Path, items: "list[Item]") -> "Log":
    from streams.files.log import read_log

    log = read_log(path, items)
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


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
