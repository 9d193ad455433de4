"""Answers with slates from the replica of the model, even while Kafka or Redis is down."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Record
from trodden.models.placements.checks import check_placement
from trodden.models.placements.cursor import cursor_of
from trodden.models.placements.definition import BUILT_IN, Placement
from trodden.models.placements.pages import PageFiller
from trodden.models.placements.slate import UNEXPLORED, FilledSlate, PageSpec
from trodden.models.recommend.event import DEFAULT_PLACEMENT, Event
from trodden.models.recommend.hashing import keys_of
from trodden.models.recommend.visitor.storage import unpack
from trodden.models.tightening.spellings import folded
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import (
    Choice,
    LoggedSlate,
    LoggedView,
    Recommended,
    milliseconds_now,
    moment,
)
from trodden.streams.schemas.slates import Page, PageSlate, Recommendation, RecommendRequest
from trodden.streams.web.access.gate import Caller
from trodden.streams.web.access.throttle import HIDDEN_CLIENT, TOO_MANY_VISITORS, Throttle
from trodden.streams.web.planning import PlannedSlate, Planner
from trodden.streams.web.round_trips import MicroBatcher
from trodden.streams.web.service import NO_HISTORY, Service

_ID_REUSED = "A view of another item had this id, so this one is dropped as a repeat."
_NOT_RECORDED = "Kafka did not confirm the view in time. Send it again, with the same id."
_UNKNOWN_ITEM = "The catalogue has no such item. Check that the site and the catalogue share ids."


class _Pending(Struct, gc=False):
    """A request in a micro-batch, which fills in its answer and what there is to record."""

    request: RecommendRequest
    view: LoggedView
    planned: list[PlannedSlate]
    answer: Page
    is_admitted: bool = False
    records: list[LoggedView | LoggedSlate] = []


class RecommendEndpoint:
    def __init__(
        self,
        service: Service,
        catalogue: CatalogueView,
        throttle: Throttle,
        placements: Mapping[str, Placement],
    ) -> None:
        self._service, self._catalogue = service, catalogue
        self._throttle, self._batcher = throttle, MicroBatcher(self._serve)
        self._planner, self._filler = Planner(catalogue, placements), PageFiller()

    async def recommend(self, caller: Caller, request: RecommendRequest) -> Recommendation | Page:
        who = caller.known_as(request.visitor_id, consent=request.consent)
        if request.explain:
            caller.require_trust("`explain`")
        for entry in () if caller.trusted else request.entries():
            caller.may_filter_by(entry.filters)
            if entry.attributes:  # one may be a margin
                caller.require_trust("`attributes`, unless they are saved with the placement,")
        pending = await self._pending(request, who, request.id or os.urandom(16).hex())
        answer = pending.answer
        answer.holdout = bool(who) and self._service.holdout.holds_out(who)
        if not caller.trusted and not self._catalogue.has_had_items():
            self._confine_to_known(pending.planned)
        self._admit(caller, pending)
        await self._batcher.join(pending)
        if not answer.recorded and pending.records:
            answer.recorded = await self._service.recorder.try_to_record(*pending.records)
            answer.warnings += [_NOT_RECORDED] * (not answer.recorded)
        return answer if request.placements else _only_slate(answer)

    async def check(self, placement: Placement) -> list[str]:
        """Raise InputError if a rule cannot work on this catalogue. Return any warnings."""
        catalogue = self._catalogue
        known = map(folded, catalogue.columns.attribute_names())
        await catalogue.read_attributes(placement.ruled_attributes.intersection(known))
        return check_placement(placement, catalogue.table, catalogue.product_of, milliseconds_now())

    async def preview(self, placement: Placement, request: RecommendRequest) -> Recommendation:
        """The slate of a placement that need not be saved, with reasons. It records nothing."""
        request.explain, request.placements = True, None
        request.placement = request.placement or placement.strategy
        who = request.visitor_id if request.visitor_id and request.consent else ""
        pending = await self._pending(request, who, UNEXPLORED, placement)
        await self._fill([pending])
        self._filler.forget(placement)
        return _only_slate(pending.answer)

    async def explained(self, item_id: str, state: bytes | None, by_baseline: bool) -> FilledSlate:
        """The default placement's slate for a visitor in this state. It records nothing."""
        model, now = self._service.model, milliseconds_now()
        view = Event(UNEXPLORED, "", item_id, now, now, live=True)
        plain = BUILT_IN[DEFAULT_PLACEMENT] if model.config.shadow else None  # as a worker's is
        [planned] = await self._planner.plan(RecommendRequest(), view, plain)
        page = PageSpec([planned.spec], state, by_baseline=by_baseline, explain=True)
        return self._filler.fill(model, self._catalogue.table, [page], now)[0][0]

    async def _pending(
        self, request: RecommendRequest, who: str, view_id: str, unsaved: Placement | None = None
    ) -> _Pending:
        now = milliseconds_now()
        view = LoggedView(
            id=view_id,
            visitor_id=who,
            item_id=self._catalogue.product_of(request.item_id or ""),
            timestamp=moment(now),
            session_id=request.session_id,
            slate_id=request.slate_id,
        )
        planned = await self._planner.plan(request, view.to_event(now), unsaved)
        slates = [PageSlate(it.name, it.spec.request.id, [], None) for it in planned]
        warnings = list(dict.fromkeys([warning for it in planned for warning in it.warnings]))
        asked = [view.item_id] if view.item_id else request.item_ids
        if asked and all(map(self._catalogue.lacks, asked)):
            warnings.append(_UNKNOWN_ITEM)
        return _Pending(request, view, planned, Page(slates, False, False, warnings))

    def _confine_to_known(self, planned: Sequence[PlannedSlate]) -> None:
        """With no catalogue, a served item joins the model, so a page may not make up any."""
        known = self._service.model.item_ids
        for spec in (it.spec for it in planned):
            if spec.scope is not None:
                spec.scope = np.array([it for it in spec.scope.tolist() if it in known], np.int64)

    def _admit(self, caller: Caller, pending: _Pending) -> None:
        """However many slates a page has, it counts as one view."""
        view, warnings = pending.view, pending.answer.warnings
        if not view.visitor_id:
            return
        pending.is_admitted = self._throttle.admit(caller, [view])
        if not pending.is_admitted:
            warnings.append(TOO_MANY_VISITORS)
            return
        if view.throttled is True and caller.client and caller.client.is_hidden:
            warnings.append(HIDDEN_CLIENT)
        if view.item_id and not all(it.spec.shown for it in pending.planned):
            pending.records.append(view)  # turning a list's page is no new view

    async def _serve(self, batch: list[_Pending]) -> None:
        if not self._service.model.config.shadow:
            await self._fill(batch)
        records = [record for it in batch for record in it.records]
        if records and await self._service.recorder.try_to_deposit(records):
            for it in batch:
                it.answer.recorded = bool(it.records)

    async def _fill(self, batch: list[_Pending]) -> None:
        stored = await self._service.try_for_states([it.view.visitor_id for it in batch])
        product_of = self._catalogue.product_of
        has_baseline = self._service.holdout.baseline != "same"
        pages = [
            PageSpec(
                [slate.spec for slate in it.planned],
                stored.get(it.view.visitor_id),
                [it.view.item_id, *map(product_of, it.request.exclude)],
                [*map(product_of, it.request.recent)],
                it.answer.holdout and has_baseline,
                it.request.explain,
            )
            for it in batch
        ]
        model, table, offers = self._service.model, self._catalogue.table, self._catalogue.offers
        filled = self._filler.fill(model, table, pages, milliseconds_now())
        for it, page, slates in zip(batch, pages, filled, strict=True):
            for planned, slate, answer in zip(it.planned, slates, it.answer.slates, strict=True):
                answer.items = offers.of(slate, planned.attributes, table.columns)
                if slate.has_more:
                    answer.cursor = cursor_of(planned.name, [*planned.spec.shown, *slate.shown])
                if it.is_admitted:
                    _note_served(it, planned, slate)
            if it.view.visitor_id not in stored:
                it.answer.warnings.append(NO_HISTORY)
            if it.request.id and _reuses_an_id(slates[0].visitor, page.state, it.view):
                it.answer.warnings.append(_ID_REUSED)


def _only_slate(page: Page) -> Recommendation:
    [it] = page.slates
    return Recommendation(
        it.placement, it.slate_id, it.items, it.cursor, page.holdout, page.recorded, page.warnings
    )


def _note_served(pending: _Pending, planned: PlannedSlate, slate: FilledSlate) -> None:
    request, view, asked = pending.request, pending.view, planned.spec.request
    served = Choice(
        list(map(Recommended, slate.item_ids, slate.scores)),
        slate.explored,
        slate.probability,
        not request.reports_impressions,
        slate.by_baseline,
        request.reports_clicks,
        planned.name,
        planned.spec.placement.strategy,
    )
    if asked.id == view.id and view.item_id:
        view.served = served
    elif served.items:
        pending.records.append(
            LoggedSlate(
                id=asked.id,
                visitor_id=view.visitor_id,
                timestamp=view.timestamp,
                session_id=view.session_id,
                throttled=view.throttled,
                served=served,
                item_ids=(asked.item_id,) if asked.item_id else tuple(asked.items),
            )
        )


def _reuses_an_id(visitor: Record | None, state: bytes | None, view: LoggedView) -> bool:
    """A retry would be of an item that the stored history has."""
    view_key, item_key = keys_of([view.id, view.item_id])
    is_repeat = visitor is not None and view_key in visitor["ids"][: visitor["ids_held"]]
    return bool(is_repeat and item_key and item_key not in unpack([state])["history"])
