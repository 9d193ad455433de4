"""A request for the slates of a page, and its answer."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from trodden.models.placements.definition import AttributeNames, Limit, PlacementName
from trodden.models.recommend.visitor.record import HISTORY
from trodden.models.tightening.finder import Constraint
from trodden.streams.schemas.events import MAX_CART, Id, OptionalId

MAX_PLACEMENTS = 10  # of one page
MAX_CANDIDATES = 1000
MAX_FILTERS = 64
MAX_CURSOR = 8192  # characters


class SlateRequest(Struct, forbid_unknown_fields=True, kw_only=True, gc=False):
    """Asks for one slate of a page."""

    placement: PlacementName | None = None
    limit: Limit | None = None
    item_ids: Annotated[list[Id], Meta(max_length=MAX_CART)] | None = None  # a cart
    category: Id | None = None
    filters: Annotated[dict[Id, Constraint], Meta(max_length=MAX_FILTERS)] = {}
    candidates: Annotated[list[Id], Meta(max_length=MAX_CANDIDATES)] | None = None
    attributes: AttributeNames = ()
    cursor: Annotated[str, Meta(max_length=MAX_CURSOR)] | None = None


_Slates = Annotated[
    list[PlacementName | SlateRequest], Meta(min_length=1, max_length=MAX_PLACEMENTS)
]


class RecommendRequest(SlateRequest, kw_only=True):
    """Asks for a slate or several, and records them together with the view, if there is an item."""

    visitor_id: Id | None = None  # without it, as without consent, nothing is read or stored
    item_id: Id | None = None  # none on the home page
    id: OptionalId = UNSET  # calls with the same one are one view
    session_id: OptionalId = UNSET
    slate_id: OptionalId = UNSET
    recent: Annotated[list[Id], Meta(max_length=HISTORY)] = []  # viewed before, oldest first
    exclude: Annotated[list[Id], Meta(max_length=1000)] = []
    placements: _Slates | None = None
    explain: bool = False
    consent: bool = True
    reports_impressions: bool = False
    reports_clicks: bool = False

    def __post_init__(self) -> None:
        if self.item_id and self.item_ids:
            raise ValueError("`item_ids` takes the place of `item_id`, so give only one of them")
        if self.placements and (self.placement or self.cursor):
            raise ValueError("With `placements`, give `placement` and `cursor` in its entries")

    def entries(self) -> list[SlateRequest]:
        """Itself, and each of its `placements` that is more than a name."""
        return [self, *(it for it in self.placements or () if not isinstance(it, str))]


class Offer(Struct, gc=False):
    item_id: str
    score: float
    title: str = ""
    url: str | None = None
    image: str | None = None
    price: str | None = None
    attributes: dict[str, str] | UnsetType = UNSET
    why: list[str] | UnsetType = UNSET


class PageSlate(Struct, gc=False):
    """One slate of a page."""

    placement: str
    slate_id: str
    items: list[Offer]
    cursor: str | None  # for the list's next page, unless it has ended


class Recommendation(PageSlate):
    """The answer for one placement."""

    holdout: bool  # the baseline chose them
    recorded: bool  # the view and the slate are safe, and will be learned
    warnings: list[str]


class Page(Struct, gc=False):
    """The answer for `placements`."""

    slates: list[PageSlate]
    holdout: bool
    recorded: bool
    warnings: list[str]
