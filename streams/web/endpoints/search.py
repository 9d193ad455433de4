"""Answers searches, from the catalogue and the policy as their topics have them now."""

from contextlib import aclosing
from uuid import uuid4

from trodden.models.recommend.event import Event
from trodden.models.recommend.serving.results import rank
from trodden.models.recommend.visitor.sessions import SESSION_TIMEOUT
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.events import as_record, milliseconds_now
from trodden.streams.store.kafka.consumer import mirror
from trodden.streams.store.kafka.policies import Version, versions_in
from trodden.streams.store.kafka.topics import Topic
from trodden.streams.web.advice import Result, SearchAnswer, SearchRequest, advise
from trodden.streams.web.gate import Caller
from trodden.streams.web.service import Service
from trodden.streams.web.throttle import Throttle


class SearchEndpoint:
    def __init__(
        self,
        service: Service,
        catalogue: CatalogueView,
        throttle: Throttle,
        versions: list[Version],
        exploration: float,
    ) -> None:
        self._service, self._catalogue, self._throttle = service, catalogue, throttle
        self._exploration = exploration
        self.versions = versions  # the last is in force

    async def search(self, caller: Caller, request: SearchRequest) -> SearchAnswer:
        who, catalogue = (
            caller.known_as(request.visitor_id, consent=request.consent),
            self._catalogue,
        )
        finds = request.count is None  # or else the site has
        index = await catalogue.index(request.filters) if finds else catalogue.latest_index()
        version, now, session_id = self.versions[-1], milliseconds_now(), request.session_id or ""
        session = f"{who} {session_id or now // SESSION_TIMEOUT}"
        policy = version.policy.for_session(session, self._exploration if who else 0)

        answer, move, findings = advise(index, policy, request)
        answer.policy_version = version.number
        if move.kind == "query":
            answer.explored = move.action != version.policy.decide(move.count, move.expected)
        if findings and answer.action == "execute" and answer.count > request.offset:
            state = (await self._service.try_for_states([who])).get(who)
            keys, wanted = index.keys[findings.rows], request.offset + request.limit
            rows = findings.rows[rank(self._service.model, state, keys, wanted)[request.offset :]]
            items = (catalogue.on_offer(index.item_ids[row]) for row in rows.tolist())
            answer.results = [Result(item.item_id, item.title) for item in items if item]
        if who and not request.offset:  # turning a page is no move
            event = Event(request.id or uuid4().hex, who, "", now, now, session_id, search=move)
            if self._throttle.admit(caller, records := [as_record(event)]):
                await self._service.recorder.record(records)
        return answer

    async def follow_policy(self) -> None:
        async with aclosing(mirror(self._service.database.site, Topic.POLICIES)) as tables:
            async for table in tables:
                self.versions = versions_in(table)
