"""The commands of query tightening."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from trodden.models.errors import InputError
from trodden.streams.cli.context import current_settings, current_site, result_of
from trodden.streams.cli.inputs import read_items
from trodden.streams.cli.output import AsJson, print_json, print_table

if TYPE_CHECKING:
    from trodden.models.evaluation.tightening import ExperimentResult
    from trodden.streams.store.kafka.policies import Version
    from trodden.streams.store.redis.database import Database

app = typer.Typer(no_args_is_help=True, help="Learn when to help a searcher narrow a query.")

_Result = TypeVar("_Result")
_HISTORY = 10  # versions that `show` prints


@app.command()
def simulate(
    catalog: Annotated[Path, typer.Argument(help="Items with the columns to search by.")],
    leave: Annotated[
        float, typer.Option(min=0, max=1, help="The chance that a searcher leaves at each page.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0, help="Of the searchers' preferences.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Run the experiment of Ricci and Mahmood on a catalogue. It needs no servers."""
    from trodden.models.evaluation.searchers import Searchers
    from trodden.models.evaluation.tightening import TRIALS, experiment
    from trodden.streams.catalogue.index import SearchIndex

    settings, items = current_settings(), read_items(catalog, ids_matter=False)
    finder = SearchIndex(items).finder
    if not finder.features:
        raise InputError(f"{catalog} has no column that groups its items, so none to search by.")
    searchers = Searchers(finder, len(items), seed, leave)
    results = experiment(searchers, settings.thresholds, settings.search_rewards)
    if as_json:
        print_json({"items": len(items), "features": finder.features, "costs": results})
    else:
        print(f"{len(items):,} items, {len(finder.features)} features, {TRIALS:,} trials")
        _print_results(results)


def _print_results(results: "list[ExperimentResult]") -> None:
    from trodden.models.tightening.policy import NUTKING

    print("\nThe policy learned, by result size and expected size after tightening")
    header = ["cost", *(f"({size})" for size in results[0].policy)]
    policies = ([str(it.cost), *it.policy.values()] for it in results)
    print_table([header, ["NutKing", *NUTKING], *policies])
    header = ["cost", "learned", "NutKing", "always execute", "always suggest"]
    print("\nReturn on fresh trials, with its 95% interval")
    print_table([header, *(_with_intervals(it, "return", it.returns, 3) for it in results)])
    print("\nSteps to the goal")
    print_table([header, *(_with_intervals(it, "steps", it.steps, 2) for it in results)])


def _with_intervals(
    result: "ExperimentResult", measure: str, means: dict[str, float], digits: int
) -> list[str]:
    halves = result.interval[measure]
    cells = {it: f"{means[it]:.{digits}f} ± {halves[it]:.{digits}f}" for it in means}
    return [str(result.cost), *(cells.get(it, "never") for it in result.returns)]


@app.command()
def refit(as_json: AsJson = False) -> None:
    """Re-estimate the policy from the logged searches. It is published if it has changed."""
    from trodden.streams.jobs.refit import refit

    settings = current_settings()
    version, published, evidence = _connected(lambda database: refit(database, settings))
    if as_json:
        print_json({"sessions": evidence.sessions, "published": published, "version": version})
    elif published:
        print(f"{evidence.sessions:,} sessions weighed. Published {_described(version)}")
    else:
        print(f"{evidence.sessions:,} sessions weighed. Nothing changes: {_described(version)}")


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show the policy, its evidence and the versions before it."""
    from trodden.streams.jobs.review import review

    rewards = current_settings().search_rewards
    found = _connected(lambda database: review(database.site, rewards))
    if as_json:
        print_json(found)
        return
    small, large = found.version.policy.thresholds.small, found.version.policy.thresholds.large
    print(f"In force: {_described(found.version)}")
    print(f"{found.sessions:,} sessions weighed.")
    print(f"A state is the result size now and after tightening: s < {small} ≤ m ≤ {large} < l.\n")
    rows: list[list[object]] = [
        ["state", "action", "Q execute", "Q suggest", "executed", "suggested"]
    ]
    for size, state in found.states.items():
        values = ("-" if value is None else value for value in state.values.values())
        rows.append([f"({size})", state.action, *values, *map(round, state.evidence.values())])
    print_table(rows)
    print()
    history = [
        [it.number, f"{it.published:%Y-%m-%d %H:%M} UTC" if it.published else "", it.reason]
        for it in found.history[-_HISTORY:]
    ]
    print_table([["version", "published", "change"], *history])


@app.command()
def rollback(
    version: Annotated[int | None, typer.Argument(help="By default, the previous one.")] = None,
) -> None:
    """Put an earlier version back in force until `release`."""
    from trodden.streams.jobs.refit import roll_back

    print(f"Published {_described(_connected(lambda database: roll_back(database, version)))}")


@app.command()
def release() -> None:
    """Let refits change the policy again."""
    from trodden.streams.jobs.refit import release

    print(f"In force: {_described(_connected(release))}")


def _described(version: "Version") -> str:
    hold = " It is held until `trodden tightening release`." * version.held
    return f"version {version.number} ({version.reason}).{hold}"


def _connected(work: "Callable[[Database], Awaitable[_Result]]") -> _Result:
    from trodden.streams.store.kafka.topics import ensure_topics
    from trodden.streams.store.redis.database import connected

    site = current_site()
    ensure_topics(site)

    async def run() -> _Result:
        async with connected(site) as database:
            return await work(database)

    return result_of(run())
