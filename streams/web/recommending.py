"""Answers with a slate from the replica, whether or not the servers do."""

import time
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from models.arrays import Array, Record
from models.recommend.event import Event
from models.recommend.preview import preview
from models.recommend.ranking import rank
from models.recommend.reasons import reasons_for
from models.recommend.rules import Policy
from models.recommend.signal import Signal
from models.recommend.visitor import SLATE_SIZE
from streams.choices import choices_of
from streams.events import Choice, Item, LoggedView, Recommended, moment
from streams.rollout import Rollout
from streams.web.gate import Caller
from streams.web.gathering import Gathering
from streams.web.offers import Offer, Recommendation, RecommendRequest
from streams.web.service import Service
from streams.web.stock import Stock

_NO_HISTORY = "Redis did not answer in time, so the visitor's stored history was not used."
_NOT_RECORDED = "Kafka did not confirm the view in time. Send it again, with the same id."


class _Decision(NamedTuple):
    choice: Choice
    visitor: Record
    merits: Array


class Recommender:
    def __init__(self, service: Service, stock: Stock, rollout: Rollout) -> None:
        self._service, self._stock, self._rollout = service, stock, rollout
        self._deciding = Gathering(self._decide)

    async def recommend(self, caller: Caller, request: RecommendRequest) -> Recommendation:
        who = caller.known_as(request.visitor_id, consent=request.consent)
        if request.explain:
            caller.require_trust("`explain`")
        now = int(time.time() * 1000)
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
            state, reached = await self._service.try_for_state(who) if who else (None, True)
            answer.warnings += [_NO_HISTORY] * (not reached)
            recent = list(map(self._stock.product_of, request.recent))
            decision = await self._deciding.ask((state, view.heard(now), recent))
            by_baseline = held_out and self._rollout.baseline != "same"
            answer.items = await self._offers(request, view, state, decision, by_baseline)
            view.served = _as_served(answer.items, decision.choice, request)
        if who and view.item_id:
            answer.recorded = await self._service.try_to_record(view)
            answer.warnings += [_NOT_RECORDED] * (not answer.recorded)
        return answer

    async def _decide(self, asked: list[tuple[bytes | None, Event, list[str]]]) -> list[_Decision]:
        model = self._service.model
        found = preview(model, *zip(*asked, strict=True))
        return list(map(_Decision, choices_of(model, found.slates), *found))

    async def _offers(
        self,
        request: RecommendRequest,
        view: LoggedView,
        state: bytes | None,
        decision: _Decision,
        by_baseline: bool,
    ) -> list[Offer]:
        """The slate, then the other candidates, then whatever else qualifies."""
        model, stock = self._service.model, self._stock
        filters = request.filters | ({"categories": request.category} if request.category else {})
        index = await stock.index() if filters else stock.latest_index()
        rows = index.finder.examine(filters).rows if filters else None
        passed = {view.item_id, "", *model.ids_of(decision.visitor["bought"])}
        passed |= set(map(stock.product_of, request.exclude))

        def qualifying(ranked: Iterator[Recommended]) -> Iterator[Offer]:
            for it in ranked:
                if it.item_id in passed:
                    continue
                passed.add(it.item_id)
                item = Item(it.item_id) if stock.is_empty() else stock.on_offer(it.item_id)
                if item and (rows is None or np.isin(index.rows_of([it.item_id]), rows).any()):
                    yield Offer(it.item_id, it.score, item.title, item.url, item.image, item.price)

        def the_rest() -> Iterator[Recommended]:
            item_ids, keys = index.item_ids, index.keys
            if stock.is_empty():
                item_ids, keys = list(model.item_ids.values()), np.array(list(model.item_ids))
            places, wanted, done = np.arange(len(keys)) if rows is None else rows, 128, 0
            while done < len(places):
                order = rank(model, None if by_baseline else state, keys[places], wanted)
                yield from (Recommended(item_ids[it], 0) for it in places[order[done:]].tolist())
                done, wanted = len(order), 8 * wanted

        ranked = self._by_counts(decision) if by_baseline else self._by_merit(decision)
        if by_baseline or model.rules.policy is Policy.DEFAULT:  # the paper's has its restriction
            ranked = chain(ranked, the_rest())
        offers = list(islice(qualifying(ranked), request.limit))
        if request.explain:
            candidates = model.ids_of(decision.visitor["candidates"])
            signals = dict(zip(candidates, decision.visitor["signals"].T, strict=True))
            for offer in offers:
                found = reasons_for(signals[offer.item_id]) if offer.item_id in signals else []
                offer.why = found or ["fills the slate"]
        return offers

    def _by_merit(self, decision: _Decision) -> Iterator[Recommended]:
        yield from decision.choice.items
        yield from self._candidates(decision, np.argsort(-decision.merits, kind="stable"))

    def _by_counts(self, decision: _Decision) -> Iterator[Recommended]:
        """The baseline: what has most often been viewed next, and then what is popular."""
        counts = decision.visitor["signals"][[Signal.VIEWS_LONG, Signal.NEXT_COUNT]]
        return self._candidates(decision, np.lexsort(counts)[::-1])

    def _candidates(self, decision: _Decision, order: Array) -> Iterator[Recommended]:
        item_ids = self._service.model.ids_of(decision.visitor["candidates"][order])
        return (Recommended(item_id, 0) for item_id in item_ids)


def _as_served(offers: list[Offer], decided: Choice, request: RecommendRequest) -> Choice:
    items = [Recommended(it.item_id, it.score) for it in offers]
    intact = items[:SLATE_SIZE] == decided.items
    explored, probability = (decided.explored, decided.probability) if intact else (False, 1.0)
    return Choice(items, explored, probability, shown=not request.reports_impressions)
