"""What a search comes to under a policy, short of ranking its results and recording it."""

from typing import Annotated, NamedTuple

from msgspec import UNSET, Meta, Struct

from trodden.models.tightening.finder import Constraint, Findings, Relaxation, Suggestion
from trodden.models.tightening.policy import TighteningPolicy
from trodden.models.tightening.search import Decision, Move
from trodden.streams.catalogue.index import SearchIndex
from trodden.streams.schemas.events import Count, Expected, FeatureNames, Id, OptionalId


class SearchRequest(Struct, forbid_unknown_fields=True):
    visitor_id: Id | None = None  # without it, as without consent, nothing is read or stored
    consent: bool = True
    filters: Annotated[dict[Id, Constraint], Meta(max_length=64)] = {}
    id: OptionalId = UNSET
    session_id: OptionalId = UNSET
    accepted: Id | None = None  # the suggested feature that `filters` now constrains
    rejected: bool = False
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    offset: Annotated[int, Meta(ge=0, le=10_000)] = 0
    # For a site with a search engine of its own: its hits, or else its numbers.
    items: Annotated[list[Id], Meta(max_length=10_000)] | None = None
    count: Count | None = None
    expected: Expected | None = None
    suggested: FeatureNames = ()

    def __post_init__(self) -> None:
        if self.accepted and self.rejected:
            raise ValueError("A suggestion is either `accepted` or `rejected`")
        if (self.count is None) != (self.expected is None):
            raise ValueError("`count` and `expected` go together")
        if self.count is not None and (self.filters or self.items is not None):
            raise ValueError("`count` takes the place of `filters` and `items`")

    def wants_results(self) -> bool:
        return bool(self.accepted or self.rejected or self.offset)


class Result(Struct):
    item_id: str
    title: str


class SearchAnswer(Struct):
    action: Decision
    count: int
    expected: float
    policy_version: int = 0
    explored: bool = False
    suggestions: list[Suggestion] = []
    results: list[Result] = []
    relax: Relaxation | None = None
    warnings: list[str] = []


class Advice(NamedTuple):
    answer: SearchAnswer
    move: Move  # to be recorded
    findings: Findings | None  # unless the site did the finding


def advise(index: SearchIndex, policy: TighteningPolicy, request: SearchRequest) -> Advice:
    finder, findings = index.finder, None
    accepted, suggested = request.accepted or "", request.suggested
    if request.count is not None and request.expected is not None:
        answer = SearchAnswer("execute", request.count, request.expected)
    else:
        hits = None if request.items is None else index.rows_of(request.items)
        findings = finder.examine(request.filters, hits)
        answer = SearchAnswer("execute", len(findings.rows), findings.expected())
        answer.relax = None if answer.count else finder.relax(request.filters, hits)
        answer.warnings = finder.warnings(request.filters)
        accepted = accepted and finder.spelling_of(accepted)

    sizes = answer.count, answer.expected
    if request.wants_results():
        move = Move("accept", *sizes, feature=accepted) if accepted else Move("reject")
        return Advice(answer, move, findings)
    answer.action = policy.decide(*sizes)
    if findings and answer.action == "suggest":
        answer.suggestions = finder.suggest(findings, policy.rates(finder.features))
        suggested = tuple(suggestion.feature for suggestion in answer.suggestions)
    return Advice(answer, Move("query", *sizes, answer.action, suggested), findings)
