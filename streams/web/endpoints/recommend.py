"""Answers with a slate from the replica, whether or not the servers do."""

import os
from typing import NamedTuple

from trodden.models.arrays import Record
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.serving.preview import preview
from trodden.models.recommend.visitor.record import SLATE_SIZE
from trodden.models.recommend.visitor.storage import unpack
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.config.holdout import Holdout
from trodden.streams.schemas.events import Choice, LoggedView, Recommended, milliseconds_now, moment
from trodden.streams.schemas.outputs import choices_of
from trodden.streams.web.filling import Decision, Filling, Scope, scope_of
from trodden.streams.web.gate import Caller
from trodden.streams.web.micro_batcher import MicroBatcher
from trodden.streams.web.offers import Offer, Recommendation, RecommendRequest
from trodden.streams.web.service import Service
from trodden.streams.web.throttle import HIDDEN_CLIENT, TOO_MANY_VISITORS, Throttle

_NO_HISTORY = "Redis did not answer in time, so the visitor's stored history was not used."
_ID_REUSED = "A view of another item had this id, so this one is dropped as a repeat."
_NOT_RECORDED = "Kafka did not confirm the view in time. Send it again, with the same id."


class _Order(NamedTuple):
    """A request on its way. Its view and its answer are filled in."""

    request: RecommendRequest
    scope: Scope
    view: LoggedView
    answer: Recommendation
    is_to_be_recorded: bool


class RecommendEndpoint:
    def __init__(
        self, service: Service, catalogue: CatalogueView, throttle: Throttle, holdout: Holdout
    ) -> None:
        self._service, self._catalogue, self._holdout = service, catalogue, holdout
        self._throttle, self._serving = throttle, MicroBatcher(self._serve)

    async def recommend(self, caller: Caller, request: RecommendRequest) -> Recommendation:
        who = caller.known_as(request.visitor_id, consent=request.consent)
        if request.explain:
            caller.require_trust("`explain`")
        view = LoggedView(
            id=request.id or os.urandom(16).hex(),
            visitor_id=who,
            item_id=self._catalogue.product_of(request.item_id or ""),
            timestamp=moment(milliseconds_now()),
            session_id=request.session_id,
            slate_id=request.slate_id,
        )
        held_out = bool(who) and self._holdout.holds_out(who)
        answer = Recommendation(view.id, [], held_out, recorded=False, warnings=[])
        scope = await scope_of(self._catalogue, request)
        answer.warnings += scope.warnings
        order = _Order(request, scope, view, answer, self._admit(caller, view, answer))
        await self._serving.join(order)
        if not answer.recorded and order.is_to_be_recorded:
            answer.recorded = await self._service.recorder.try_to_record(view)
            answer.warnings += [_NOT_RECORDED] * (not answer.recorded)
        return answer

    def _admit(self, caller: Caller, view: LoggedView, answer: Recommendation) -> bool:
        if not (view.visitor_id and view.item_id):
            return False
        if not (admitted := self._throttle.admit(caller, [view])):
            answer.warnings.append(TOO_MANY_VISITORS)
        elif view.throttled is True and caller.client and caller.client.is_hidden:
            answer.warnings.append(HIDDEN_CLIENT)
        return admitted

    async def _serve(self, orders: list[_Order]) -> None:
        if not self._service.model.config.shadow:
            await self._fill(orders)
        kept = [order for order in orders if order.is_to_be_recorded]
        if kept and await self._service.recorder.try_to_deposit([order.view for order in kept]):
            for order in kept:
                order.answer.recorded = True

    async def _fill(self, orders: list[_Order]) -> None:
        stored = await self._service.try_for_states([it.view.visitor_id for it in orders])
        model, catalogue, now = self._service.model, self._catalogue, milliseconds_now()
        states = [stored.get(it.view.visitor_id) for it in orders]
        recents = [[*map(catalogue.product_of, it.request.recent)] for it in orders]
        found = preview(model, states, [it.view.to_event(now) for it in orders], recents)
        choices, bought = choices_of(model, found.slates), found.visitors["bought"].tolist()
        for row, (request, scope, view, answer, _) in enumerate(orders):
            by_baseline = answer.holdout and self._holdout.baseline != "same"
            decision = Decision(choices[row], bought[row], states[row], found, row, by_baseline)
            answer.items = Filling(model, catalogue, scope, decision).offers(request, view.item_id)
            answer.warnings += [_NO_HISTORY] * (view.visitor_id not in stored)
            if request.id and _reuses_an_id(found.visitors[row], states[row], view):
                answer.warnings.append(_ID_REUSED)
            view.served = _as_served(answer.items, decision, request)


def _reuses_an_id(visitor: Record, state: bytes | None, view: LoggedView) -> bool:
    """A retry would be of an item that the stored history has."""
    view_key, item_key = keys_of([view.id, view.item_id])
    is_repeat = view_key in visitor["ids"][: visitor["ids_held"]]
    return bool(is_repeat and item_key and item_key not in unpack([state])["history"])


def _as_served(offers: list[Offer], decision: Decision, request: RecommendRequest) -> Choice:
    items, decided = [Recommended(it.item_id, it.score) for it in offers], decision.choice
    intact = items[:SLATE_SIZE] == decided.items
    explored, probability = (decided.explored, decided.probability) if intact else (False, 1.0)
    shown = not request.reports_impressions
    return Choice(items, explored, probability, shown, held_out=decision.by_baseline)
