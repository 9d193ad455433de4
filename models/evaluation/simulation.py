"""A made-up shop and its visitors, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count, product
from random import Random

from models.recommend.event import Event

_SHELVES = {
    "Camping": ("Tent", "Sleeping bag", "Stove", "Lantern"),
    "Hiking": ("Boots", "Backpack", "Poles", "Compass"),
    "Cycling": ("Helmet", "Pannier", "Pump", "Saddle"),
    "Clothing": ("Jacket", "Fleece", "Gloves", "Socks"),
    "Paddling": ("Kayak", "Paddle", "Dry bag", "Life vest"),
}
_RANGES = ("Alder", "Basalt", "Cairn", "Delta", "Ember", "Fjord", "Gale", "Heath", "Inlet", "Jetty")
_COLOURS = ("Black", "Blue", "Green", "Grey", "Orange", "Red")
_LEAVE = 0.15  # the chance that a view is the last of its visit
_FOLLOW = 0.2  # the chance of taking a recommendation from the department being browsed
_START = 1_700_000_000_000


@dataclass(frozen=True)
class Product:
    item_id: str
    title: str
    department: str
    categories: str
    attributes: dict[str, str]


class Shop:
    """Visitors browse a shelf, look at what goes with a product, turn back, or wander off."""

    def __init__(self, seed: int = 0, per_shelf: int = 20) -> None:
        self._random, looks = Random(seed), Random(seed)
        self.products: dict[str, Product] = {}
        self._shelves: dict[str, list[str]] = {}
        for (department, shelves), number in product(_SHELVES.items(), range(per_shelf)):
            for shelf in shelves:
                name = f"{_RANGES[number % len(_RANGES)]} {number // len(_RANGES) + 1}"
                item_id = f"{shelf} {name}".lower().replace(" ", "-")
                filing = f"{department} > {shelf}"
                attributes = {
                    "range": name.split()[0],
                    "colour": looks.choice(_COLOURS),
                    "price": f"€{round(looks.lognormvariate(4, 0.8))}.95",
                }
                title = f"{shelf}, {name}"
                self.products[item_id] = Product(item_id, title, department, filing, attributes)
                self._shelves.setdefault(filing, []).append(item_id)
        self._filings = list(self._shelves)
        self._appeal = list(accumulate(1 / rank for rank in range(1, per_shelf + 1)))
        self._goes_with = {item: (self._anything(), self._anything()) for item in self.products}

    def next_view(self, path: Sequence[str], slate: Sequence[str] = ()) -> str | None:
        """Where a visitor who has viewed `path` and is shown `slate` goes; None if they leave."""
        if not path:
            return self._anything()
        if self._random.random() < _LEAVE:
            return None
        here = self.products[path[-1]]
        for item in slate:
            related = item in self.products and self.products[item].department == here.department
            if related and self._random.random() < _FOLLOW:
                return item
        urge = self._random.random()
        if urge < 0.4:
            return self._random.choice(self._goes_with[here.item_id])
        if urge < 0.5 and len(path) > 1:
            return path[-2]
        return self._pick(here.categories) if urge < 0.9 else self._anything()

    def log(self, crowd: int = 200) -> Iterator[Event]:
        """Views without end, in order of time, from `crowd` visitors at once who see no slates."""
        visitor_ids = (f"visitor-{number}" for number in count())
        visits: list[tuple[str, list[str]]] = [(next(visitor_ids), []) for _ in range(crowd)]
        for tick in count():
            place = self._random.randrange(crowd)
            visitor_id, path = visits[place]
            if (item_id := self.next_view(path)) is None:
                visits[place] = next(visitor_ids), []
            else:
                path.append(item_id)
                time = _START + tick * 20_000 // crowd
                yield Event(f"view-{tick}", visitor_id, item_id, time, clock=time)

    def _pick(self, filing: str) -> str:
        return self._random.choices(self._shelves[filing], cum_weights=self._appeal)[0]

    def _anything(self) -> str:
        return self._pick(self._random.choice(self._filings))
