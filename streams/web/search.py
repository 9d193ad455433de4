"""Answers searches, from the catalogue and the policy as their topics have them now."""

import asyncio
import time
from contextlib import aclosing
from uuid import uuid4

from models.recommend.event import Event
from models.recommend.sessions import SESSION_TIMEOUT
from streams.events import as_record, items_in
from streams.searchable import Searchable
from streams.settings import Site
from streams.store.policies import Version, versions_in
from streams.store.reading import mirror
from streams.store.topics import Topic
from streams.web.advice import Result, SearchAnswer, SearchRequest, advise
from streams.web.gathering import PATIENCE
from streams.web.service import Service


class SearchDesk:
    def __init__(self, site: Site, service: Service, version: Version, exploration: float) -> None:
        self._site, self._service, self._exploration = site, service, exploration
        self._version, self._catalogue = version, Searchable([])
        self._indexed = asyncio.Event()

    async def search(self, request: SearchRequest) -> SearchAnswer:
        if request.count is None and not self._indexed.is_set():
            await asyncio.wait_for(self._indexed.wait(), PATIENCE)
        catalogue, version, now = self._catalogue, self._version, int(time.time() * 1000)
        who, session_id = request.visitor_id, request.session_id or ""
        session = f"{who} {session_id or now // SESSION_TIMEOUT}"
        policy = version.policy.for_session(session, self._exploration)

        answer, move, findings = advise(catalogue, policy, request)
        answer.policy_version = version.number
        if move.kind == "query":
            answer.explored = move.action != version.policy.decide(move.count, move.expected)
        if findings and answer.action == "execute" and answer.count > request.offset:
            keys = catalogue.keys[findings.rows]
            order = await self._service.rank(who, keys, request.offset + request.limit)
            rows = findings.rows[order[request.offset :]].tolist()
            answer.results = [Result(catalogue.item_ids[it], catalogue.titles[it]) for it in rows]
        if not request.offset:  # turning a page is no move
            event = Event(request.id or uuid4().hex, who, "", now, now, session_id, search=move)
            await self._service.record([as_record(event)])
        return answer

    async def follow_policy(self) -> None:
        async with aclosing(mirror(self._site, Topic.POLICIES)) as tables:
            async for table in tables:
                self._version = versions_in(table)[-1]

    async def follow_catalogue(self) -> None:
        async with aclosing(mirror(self._site, Topic.CATALOG)) as tables:
            async for table in tables:
                began = time.monotonic()
                if not self._catalogue.item_ids:  # an empty one would give wrong answers
                    self._indexed.clear()
                self._catalogue = await asyncio.to_thread(Searchable, items_in(table.values()))
                self._indexed.set()
                await asyncio.sleep(2 * (time.monotonic() - began))  # requests need the time too
