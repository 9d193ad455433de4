"""The command that scores the learner beside its baselines."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from trodden.streams.cli.inputs import (
    CatalogFile,
    ChosenColumns,
    EventsFile,
    OntologyFile,
    RejectedFile,
    UrlPattern,
    read_events,
    read_ontology,
)
from trodden.streams.cli.output import AsJson, print_json, print_table, progress

if TYPE_CHECKING:
    from trodden.models.evaluation.comparison import Evaluation


def evaluate(
    file: EventsFile,
    catalog: CatalogFile = None,
    ontology: OntologyFile = None,
    slates: Annotated[
        Path | None, typer.Option(help="Write every view's slate to this CSV file.", metavar="OUT")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(help="Try a shift and new items too, and write an HTML page.", metavar="OUT"),
    ] = None,
    column: ChosenColumns = None,
    pattern: UrlPattern = None,
    rejected: RejectedFile = None,
    as_json: AsJson = False,
) -> None:
    """Score the learner beside four baselines on past events. It needs no servers.

    TRODDEN_POLICY=paper or paper-shared scores the paper's policy in place of the default.
    """
    from trodden.models.evaluation.comparison import Comparison
    from trodden.models.evaluation.dataset import Dataset
    from trodden.models.evaluation.experiments import with_new_items, with_shift
    from trodden.models.recommend.config import Policy
    from trodden.streams.cli.inputs import check_writable
    from trodden.streams.files.report import write_report, write_slates

    check_writable([slates, report, rejected], inputs=[file, catalog, ontology])
    items, learning = read_ontology(catalog, ontology)
    scanned = read_events(file, items, learning, column, pattern, rejected)
    log = scanned.whole()
    dataset = Dataset.of(log.events, log.encoded(), items, learning.ontology)
    if learning.config.policy is Policy.PAPER and not any(
        it.page_of for it in dataset.features.values()
    ):
        print(
            "With no category pages, `paper` has no item to offer. Try paper-shared.",
            file=sys.stderr,
        )

    def run(label: str, dataset: Dataset) -> "tuple[Evaluation, Comparison]":
        comparison = Comparison(dataset, learning.config, thorough=bool(report))
        with progress(label, comparison.work) as show:
            return comparison.run(show), comparison

    evaluation, comparison = run("Evaluating", dataset)
    if slates:
        write_slates(slates, log, comparison.slates, comparison.model)
    others, examples = {}, {}
    if report:
        if evaluation.scored:
            changed, examples["shift"] = with_shift(dataset)
            others["shift"], _ = run("A shift", changed)
            changed, examples["new_items"] = with_new_items(dataset, learning.ontology)
            others["new_items"], _ = run("New items", changed)
        write_report(report, file.name, {"steady": evaluation} | others, examples)

    if as_json:
        counts = {"events": len(log.rows), "rejected": scanned.account.reasons().total()}
        print_json(counts | asdict(evaluation) | {"experiments": others})
    else:
        _print(evaluation, len(log.rows))
        _print_shifts(evaluation)
        if report:
            print(f"\nThe experiments are in {report}.")


def _print(evaluation: "Evaluation", events: int) -> None:
    from trodden.streams.files.report import METHODS, SLICES, share, span

    if not evaluation.scored:
        print(f"There is nothing to score: the last fifth of {events:,} events has no next view.")
        return
    scores = [(METHODS[method], score) for method, score in evaluation.methods.items()]
    print(f"{evaluation.scored:,} scored views of {events:,} events, with 95% intervals\n")
    print_table(
        [("", "Usefulness", "", "Trodden's lead", "MRR@20", "Coverage")]
        + [
            (name, it.usefulness, span(it.interval), span(it.behind), it.mrr_at_20, it.coverage)
            for name, it in scores
        ]
    )
    print("\nUsefulness by slice\n")
    print_table(
        [("", *SLICES.values()), ("Views", *evaluation.slices.values())]
        + [(name, *map(share, it.slices.values())) for name, it in scores]
    )


def _print_shifts(evaluation: "Evaluation") -> None:
    from trodden.streams.files.report import minute

    print("\nShifts in behaviour" if evaluation.shifts else "\nNo shift in behaviour was detected.")
    for shift in evaluation.shifts:
        print(f"\n  From {minute(shift.began)}, raised at {minute(shift.timestamp)}")
        print(f"  {shift.description}.\n  {shift.aftermath}")
