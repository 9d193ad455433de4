"""Renders the shop's pages from its catalogue, as a site's own server would."""

from importlib.resources import files
from random import Random

from jinja2 import Environment, PackageLoader
from litestar import get, post
from litestar.datastructures import CacheControlHeader
from litestar.exceptions import NotFoundException
from litestar.static_files import create_static_files_router
from litestar.types import ControllerRouterHandler, Guard

from trodden.models.evaluation.shop import COLOURS, RANGES, SHELVES
from trodden.streams.catalogue.view import CatalogueView
from trodden.streams.schemas.items import Item
from trodden.streams.store.redis.buttons import Button, add_press, is_impatient
from trodden.streams.store.redis.database import Database
from trodden.streams.web.monitor.routes import SAFE_PAGE

_TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True)
_HUES = {"Blue": (210, 55), "Green": (140, 35), "Orange": (28, 80), "Red": (4, 60)}


def shop_routes(
    database: Database, catalogue: CatalogueView, publishable: str, guard: Guard
) -> list[ControllerRouterHandler]:
    def rendered(template: str, **values: object) -> str:
        return _TEMPLATES.get_template(template).render(values, key=publishable, shelves=SHELVES)

    def listed(item_id: str) -> Item:
        if item := catalogue.item(item_id):
            return item
        raise NotFoundException("The shop has no such product.")

    @get("/shop", media_type="text/html", response_headers=SAFE_PAGE)
    async def home() -> str:
        return rendered("home.html")

    @get("/shop/search", media_type="text/html", response_headers=SAFE_PAGE)
    async def search() -> str:
        return rendered("search.html", choices={"colour": COLOURS, "range": RANGES})

    @get("/shop/products/{item_id:str}", media_type="text/html", response_headers=SAFE_PAGE)
    async def product(item_id: str) -> str:
        return rendered("product.html", item=listed(item_id))

    @get("/shop/pictures/{item_id:str}", media_type="image/svg+xml")
    async def picture(item_id: str) -> str:
        colour = listed(item_id).attributes.get("colour", "")
        hue, saturation = _HUES.get(colour, (220, 6))
        return rendered(
            "picture.svg",
            hue=hue,
            saturation=saturation,
            dark=colour == "Black",
            draw=Random(item_id).randint,
        )

    @post("/dashboard/orders/{order:str}", status_code=202, guards=[guard])
    async def press(order: Button) -> None:
        await add_press(database, order)

    @get("/dashboard/orders", guards=[guard], cache_control=CacheControlHeader(no_store=True))
    async def pressed() -> dict[str, bool]:
        return {"impatient": await is_impatient(database)}

    static = create_static_files_router("/shop/static", [str(files(__package__) / "static")])
    return [home, search, product, picture, press, pressed, static]
