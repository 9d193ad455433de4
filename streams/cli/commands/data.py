"""The commands that send files into the service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from trodden.models.errors import InputError
from trodden.streams.cli.context import current_site, settings_of, with_loader
from trodden.streams.cli.inputs import (
    CatalogFile,
    ChosenColumns,
    EventsFile,
    OntologyFile,
    RejectedFile,
    TypeMeanings,
    UrlPattern,
    check_writable,
    read_catalog_and_edges,
    read_events,
)
from trodden.streams.cli.output import NOTHING_TO_SCORE, AsJson, print_fields, print_json, progress

if TYPE_CHECKING:
    from trodden.streams.admin.loading import Loader


def load(
    file: Annotated[
        Path, typer.Argument(help="Items as a table, a shop's export or a Merchant feed.")
    ],
    ontology: OntologyFile = None,
    column: ChosenColumns = None,
    rejected: RejectedFile = None,
    replace: Annotated[bool, typer.Option("--replace", help="Delete all other items.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let --replace delete most of the catalogue.")
    ] = False,
) -> None:
    """Publish items and their ontology, and wait until the model has them."""
    from trodden.streams.admin.loading import left_out

    if force and not replace:
        raise InputError("--force needs --replace. Give both, or neither.")
    check_writable([rejected], inputs=[file, ontology])
    items, learning = read_catalog_and_edges(file, ontology, column, rejected)
    site = current_site()

    async def run(loader: "Loader") -> int:
        deleted = await left_out(site, items, force=force) if replace else None
        await loader.load_catalog(items, learning.ontology, deleted)
        return len(deleted or ())

    deleted = with_loader(site, run)
    print(f"Loaded {len(items):,} items" + f", and deleted {deleted:,}" * replace + ".")


def replay(
    file: EventsFile,
    catalog: CatalogFile = None,
    ontology: OntologyFile = None,
    speed: Annotated[
        float | None, typer.Option(help="Times real time. Without it, as fast as the workers go.")
    ] = None,
    column: ChosenColumns = None,
    types: TypeMeanings = None,
    pattern: UrlPattern = None,
    rejected: RejectedFile = None,
    as_json: AsJson = False,
) -> None:
    """Send past events and orders through the service, and score its slates.

    URLs, SKUs and variants are looked up in the site's own catalogue and in --catalog.
    """
    from trodden.streams.admin.replaying.replay import Replay, Report
    from trodden.streams.cli.summaries import describe_sales

    if speed is not None and not speed > 0:
        raise InputError("--speed must be above 0. Leave it out for full speed.")
    check_writable([rejected], inputs=[file, catalog, ontology])
    site = current_site()  # before minutes are spent on a long log
    items, learning = read_catalog_and_edges(catalog, ontology)
    learning = learning._replace(config=settings_of(site).learning.config)
    log = read_events(file, items, learning, column, pattern, rejected, site, types)

    async def run(loader: "Loader") -> Report:
        with progress("Replaying", log.events) as show:
            return await Replay(loader, log, show).run(items, learning, speed)

    report = with_loader(site, run)
    if as_json:
        sales = {
            "rows": log.rows,
            "items": len(log.items()),
            "orders": log.sales.purchases.count,
            "lines": log.sales.purchases.lines,
            "revenue": log.sales.purchases.money(),
            "refunds": log.sales.refunds.count,
            "refunded": log.sales.refunds.money(),
        }
        print_json(asdict(report) | sales)
        return
    asides = {
        "Sent by an earlier replay": report.skipped,
        "Late, so not learned": report.late,
        "Repeats": report.repeats,
        "Came live, so not sent": report.live,
        "Of erased visitors": report.erased,
        "Impossible in their search": report.impossible,
    }
    point = report.restore_point
    usefulness = NOTHING_TO_SCORE if report.usefulness is None else report.usefulness
    scores = {"Scored views": report.scored, "Usefulness": usefulness}
    print_fields(
        {"Events": report.events, "Rejected": report.rejected}
        | describe_sales(log.sales)
        | {name: number for name, number in asides.items() if number}
        | (scores if log.views or not log.sales.events else {})
        | ({"To undo it": f"trodden model rollback {point}"} if point else {})
    )
