"""Answers with a slate from the replica, whether or not the servers do."""

from uuid import uuid4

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
        self._deciding = Gathering(self._decide)

    async def recommend(self, caller: Caller, request: RecommendRequest) -> Recommendation:
        who = caller.known_as(request.visitor_id, consent=request.consent)
        if request.explain:
            caller.require_trust("`explain`")
        now = milliseconds_now()
        view = LoggedView(
            id=request.id or uuid4().hex,
            visitor_id=who,
            item_id=self._stock.product_of(request.item_id or ""),
            timestamp=moment(now),
            session_id=request.session_id,
            slate_id=request.slate_id,
        )
        held_out = bool(who) and self._rollout.holds_out(who)
        answer = Recommendation(view.id, [], held_out, recorded=False, warnings=[])

        if not self._service.model.rules.shadow:
            state, reached = await self._service.try_for_state(who)
            answer.warnings += [_NO_HISTORY] * (not reached)
            recent = list(map(self._stock.product_of, request.recent))
            decision = await self._deciding.ask((state, view.heard(now), recent))
            by_baseline = held_out and self._rollout.baseline != "same"
            filling = Filling(self._service.model, self._stock, decision, by_baseline=by_baseline)
            answer.items = await filling.offers(request, view.item_id, state)
            view.served = _as_served(answer.items, decision.choice, request)
            view.served.held_out = by_baseline
        if who and view.item_id:
            answer.recorded = await self._service.try_to_record(view)
            answer.warnings += [_NOT_RECORDED] * (not answer.recorded)
        return answer

    async def _decide(self, asked: list[tuple[bytes | None, Event, list[str]]]) -> list[Decision]:
        model = self._service.model
        found = preview(model, *zip(*asked, strict=True))
        return list(map(Decision, choices_of(model, found.slates), *found))


def _as_served(offers: list[Offer], decided: Choice, request: RecommendRequest) -> Choice:
    items = [Recommended(it.item_id, it.score) for it in offers]
    intact = items[:SLATE_SIZE] == decided.items
    explored, probability = (decided.explored, decided.probability) if intact else (False, 1.0)
    return Choice(items, explored, probability, shown=not request.reports_impressions)
