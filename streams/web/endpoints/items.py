"""Adds, changes, blocks and deletes the catalogue's items, by writing to its topic."""

import asyncio
from typing import Annotated, TypeAlias

from litestar.exceptions import ClientException, NotFoundException
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import astuple, replace

from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.items import MAX_ITEM_BYTES, BlockRecord, Item, block_key, check_limits
from trodden.streams.store.kafka.producer import encode
from trodden.streams.store.kafka.topics import CATALOG
from trodden.streams.web.endpoints.events import Accepted
from trodden.streams.web.round_trips import SERVER_TIMEOUT
from trodden.streams.web.service import Service

Items: TypeAlias = Item | Annotated[list[Item], Meta(max_length=1000)]


class Eligibility(Struct, forbid_unknown_fields=True):
    in_stock: bool | UnsetType = UNSET
    blocked: bool | UnsetType = UNSET


class ListedItem(Item, omit_defaults=False):
    """An item with every field, even an empty one."""


class Listed(Struct):
    item: ListedItem
    in_stock: bool
    blocked: bool


class ItemsEndpoint:
    def __init__(self, service: Service, catalogue: CatalogueView) -> None:
        self._service, self._catalogue = service, catalogue

    async def put(self, body: Items) -> Accepted:
        items = body if isinstance(body, list) else [body]
        check_limits(items)
        records = {it.item_id.encode(): encode(replace(it, features=None)) for it in items}
        if any(len(record) > MAX_ITEM_BYTES for record in records.values()):
            raise ClientException(f"An item may take up to {MAX_ITEM_BYTES // 1024} KiB.")
        return await self._send(dict(records))

    async def get(self, item_id: str) -> Listed:
        item = ListedItem(*astuple(await self._whole(item_id)))
        return Listed(item, item.is_in_stock(), self._catalogue.is_blocked(item_id))

    async def patch(self, item_id: str, change: Eligibility) -> Accepted:
        item, records = _existing(self._catalogue.item(item_id)), dict[bytes, bytes | None]()
        if change.in_stock is not UNSET:
            item = await self._whole(item_id)
            records[item_id.encode()] = encode(replace(item, in_stock=change.in_stock))
        if change.blocked is not UNSET:
            records[block_key(item_id)] = encode(BlockRecord()) if change.blocked else None
        return await self._send(records)

    async def delete(self, item_id: str) -> Accepted:
        return await self._send({_existing(self._catalogue.item(item_id)).item_id.encode(): None})

    async def _whole(self, item_id: str) -> Item:
        async with asyncio.timeout(SERVER_TIMEOUT):
            return _existing(await self._catalogue.whole_item(item_id))

    async def _send(self, records: dict[bytes, bytes | None]) -> Accepted:
        if records:
            async with asyncio.timeout(SERVER_TIMEOUT):
                send = self._service.producer.send
                ends = await send({CATALOG: [(*it, ()) for it in records.items()]})
            self._catalogue.apply_sent(records.items(), ends[CATALOG])
        return Accepted(len(records))


def _existing(item: Item | None) -> Item:
    if item is None:
        raise NotFoundException("The catalogue has no item with this id.")
    return item
