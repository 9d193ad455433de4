"""Answers with a slate from the replica, whether or not the servers do."""

from secrets import token_hex

from models.recommend.event import Event
from models.recommend.preview import preview
from models.recommend.visitor import SLATE_SIZE
from streams.choices import choices_of
from streams.events import Choice, LoggedView, Recommended, milliseconds_now, moment
from streams.rollout import Rollout
from streams.web.filling import Decision, Filling
from streams.web.gate import Caller
from streams.web.gathering import Gathering
from streams.web.offers import Offer, Recommendation, RecommendRequest
from streams.web.service import Service
from streams.web.stock import Stock

_NO_HISTORY = "Redis did not answer in time, so the visitor's stored history was not used."
_NOT_RECORDED = "Kafka did not confirm the view in time. Send it again, with the same id."


class Recommender:
    def __init__(self, service: Service, stock: Stock, rollout: Rollout) -> None:
        self._service, self._stock, self._rollout = service, stock, rollout
        self._deciding, self._recording = Gathering(self._decide), Gathering(self._record)

    async def recommend(self, caller: Caller, request: RecommendRequest) -> Recommendation:
        who = caller.known_as(request.visitor_id, consent=request.consent)
        if request.explain:
            caller.require_trust("`explain`")
        now = milliseconds_now()
        view = LoggedView(
            id=request.id or token_hex(16),
            visitor_id=who,
            item_id=self._stock.product_of(request.item_id or ""),
            timestamp=moment(now),
            session_id=request.session_id,
            slate_id=request.slate_id,
        )
        held_out = bool(who) and self._rollout.holds_out(who)
        answer = Recommendation(view.id, [], held_out, recorded=False, warnings=[])

        if not self._service.model.rules.shadow:
            recent = list(map(self._stock.product_of, request.recent))
            decision, reached = await self._deciding.ask((view.heard(now), recent))
            answer.warnings += [_NO_HISTORY] * (not reached)
            by_baseline = held_out and self._rollout.baseline != "same"
            filling = Filling(self._service.model, self._stock, decision, by_baseline=by_baseline)
            answer.items = await filling.offers(request, view.item_id)
            view.served = _as_served(answer.items, decision.choice, request)
            view.served.held_out = by_baseline
        if who and view.item_id:
            answer.recorded = await self._recording.ask(view)
            answer.warnings += [_NOT_RECORDED] * (not answer.recorded)
        return answer

    async def _decide(self, asked: list[tuple[Event, list[str]]]) -> list[tuple[Decision, bool]]:
        """Each decision comes with whether Redis answered."""
        views, recents = zip(*asked, strict=True)
        stored = await self._service.try_for_states([view.visitor_id for view in views])
        model, states = self._service.model, [stored.get(view.visitor_id) for view in views]
        found = preview(model, states, views, recents)
        decisions = map(Decision, choices_of(model, found.slates), *found, states)
        return list(zip(decisions, (view.visitor_id in stored for view in views), strict=True))

    async def _record(self, views: list[LoggedView]) -> list[bool]:
        return [await self._service.try_to_record(views)] * len(views)


def _as_served(offers: list[Offer], decided: Choice, request: RecommendRequest) -> Choice:
    items = [Recommended(it.item_id, it.score) for it in offers]
    intact = items[:SLATE_SIZE] == decided.items
    explored, probability = (decided.explored, decided.probability) if intact else (False, 1.0)
    return Choice(items, explored, probability, shown=not request.reports_impressions)
