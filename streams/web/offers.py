"""What /v1/recommend is asked, and what it answers."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from trodden.models.recommend.visitor.record import HISTORY, SLATE_SIZE
from trodden.models.tightening.finder import Constraint
from trodden.streams.schemas.events import MAX_SERVED, Id, OptionalId


class RecommendRequest(Struct, forbid_unknown_fields=True):
    """Asks for a slate, and records the view if there is an item."""

    visitor_id: Id | None = None  # without it, as without consent, nothing is read or stored
    item_id: Id | None = None  # none on the home page
    id: OptionalId = UNSET  # calls with the same one are one view
    session_id: OptionalId = UNSET
    slate_id: OptionalId = UNSET
    recent: Annotated[list[Id], Meta(max_length=HISTORY)] = []  # viewed before, oldest first
    limit: Annotated[int, Meta(ge=1, le=MAX_SERVED)] = SLATE_SIZE
    exclude: Annotated[list[Id], Meta(max_length=1000)] = []
    category: Id | None = None
    filters: Annotated[dict[Id, Constraint], Meta(max_length=64)] = {}
    explain: bool = False
    consent: bool = True
    reports_impressions: bool = False


class Offer(Struct):
    item_id: str
    score: float
    title: str = ""
    url: str | None = None
    image: str | None = None
    price: str | None = None
    why: list[str] | UnsetType = UNSET


class Recommendation(Struct):
    slate_id: str
    items: list[Offer]
    holdout: bool  # the baseline chose them
    recorded: bool  # the view is safe, and will be learned
    warnings: list[str]
