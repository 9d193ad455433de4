"""Fills one slate: its pins, the model's candidates, its pool, and then any item that qualifies."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from trodden.models.arrays import Array, Record
from trodden.models.placements.backfill import Backfill, BackfillRequest
from trodden.models.placements.cursor import LONGEST_LIST
from trodden.models.placements.definition import Placement
from trodden.models.placements.matching import SlateQuery, boosts_of
from trodden.models.placements.picking import SLOT, pick_candidates, pick_in_order, place_pins
from trodden.models.placements.rules import RuleSet
from trodden.models.placements.table import ItemTable
from trodden.models.recommend.config import Policy
from trodden.models.recommend.event import Event, Strategy, request_at
from trodden.models.recommend.hashing import bits_of, keys_of
from trodden.models.recommend.model.model import Model
from trodden.models.recommend.serving.preview import Preview, baseline_items
from trodden.models.recommend.serving.reasons import reasons_for
from trodden.models.recommend.visitor.memory import remembered_keys
from trodden.models.recommend.visitor.record import SLATE_SIZE

UNEXPLORED = "recommend"  # a request's id decides whether its slate explores. This one's never does
BACKFILLED = "fills the slate"

_NO_KEYS = keys_of([])
_NO_POOL = _NO_KEYS, np.zeros(0, np.float32)
_SAME_IN_THE_HOLDOUT = Strategy.TRENDING, Strategy.RECENT


class SlateSpec(Struct, gc=False):
    placement: Placement
    request: Event  # with the placement's strategy and window, and the page's item or a cart
    limit: int
    scope: Array | None = None  # rising keys of the only items that it may have
    scope_ids: Sequence[str] = ()  # of any in the scope that neither catalogue nor model knows
    shown: Sequence[int] = ()  # on the list's earlier pages, as a cursor has them


class PageSpec(Struct, gc=False):
    slates: Sequence[SlateSpec]
    state: bytes | None = None  # the visitor's, as it is stored
    excluded: Sequence[str] = ()  # from every slate, as the items of their requests are
    recent: Sequence[str] = ()  # viewed before, oldest first, in case the state lags
    by_baseline: bool = False  # the visitor is in the holdout
    explain: bool = False


class FilledSlate(Struct, gc=False):
    item_ids: list[str]
    scores: Sequence[float]
    shown: Sequence[int]  # on this page of the list, as a cursor has them
    has_more: bool  # the list has another page
    by_baseline: bool
    explored: bool = False
    probability: float = 1.0
    reasons: list[list[str]] | None = None
    visitor: Record | None = None  # as they would be after the page's view


class RankedBatch:
    """What the slates that are filled together share."""

    def __init__(
        self, model: Model, table: ItemTable, backfill: Backfill, preview: Preview, now: int
    ) -> None:
        self.model, self.table, self.backfill, self.now = model, table, backfill, now
        self.preview, self.visitors, self.ranked = preview, preview.visitors, preview.ranked
        self.slates = np.ascontiguousarray(preview.slates)
        fields = (self.slates[it].tolist() for it in ("items", "explored", "probability"))
        self.choices = list(zip(*fields, strict=True))
        self.have_bought = np.asarray(self.visitors["memory"]["bought"].any(axis=1))
        # Once compaction has dropped the records of deleted items, only the model knows of them.
        self.has_catalogue = table.is_catalogue or model.has_had_catalogue()


class SlateFilling:
    def __init__(
        self,
        batch: RankedBatch,
        row: int,
        page: PageSpec,
        spec: SlateSpec,
        rules: RuleSet,
        passed: list[int],
    ) -> None:
        """`row` is of the batch's preview. `passed` has the low bits of keys to leave out."""
        self._batch, self._row, self._page, self._spec, self._rules = batch, row, page, spec, rules
        request, scope = spec.request, spec.scope
        self._by_baseline = page.by_baseline and request.strategy not in _SAME_IN_THE_HOLDOUT
        passed = [*passed, *spec.shown]
        if rules.left_out:
            visitor = batch.visitors[row]
            memory = visitor["memory"][: visitor["memory_held"]].tolist()
            passed += [item for item, _, bought in memory if bool(bought) in rules.left_out]
        self._query = SlateQuery(
            batch.now,
            batch.has_catalogue,
            scope is not None,
            _NO_KEYS if scope is None else scope,
            keys_of(request.items or [request.item_id]) if rules.is_relative else _NO_KEYS,
            np.array(passed, np.uint32),
        )
        self._slots = np.zeros(min(spec.limit, LONGEST_LIST - len(spec.shown)), SLOT)

    def filled(self) -> FilledSlate:
        batch, rules, earlier = self._batch, self._rules, len(self._spec.shown)
        if rules.pinned:
            place_pins(batch.table.arrays, self._query, rules.pins, earlier + 1, self._slots)
        has_more = self._pick()
        if rules.pinned and not has_more:  # the list has ended before their positions
            has_more = place_pins(
                batch.table.arrays, self._query, rules.pins, LONGEST_LIST, self._slots
            )

        slots = [slot for slot in self._slots.tolist() if slot[0]]
        if not slots:
            return FilledSlate([], (), (), False, self._by_baseline)
        keys, _, scores, shown, are_pinned = zip(*slots, strict=True)
        ids = batch.table.columns.item_ids
        item_ids = [ids[row - 1] if row else self._id_of(key) for key, row, _, _, _ in slots]
        has_more = has_more and earlier + len(slots) < LONGEST_LIST
        slate = FilledSlate(item_ids, scores, shown, has_more, self._by_baseline)
        chosen, explored, probability = batch.choices[self._row]
        if not self._by_baseline and keys[:SLATE_SIZE] == tuple(filter(None, chosen)):
            slate.explored, slate.probability = explored, round(probability, 7)
        if self._page.explain:
            reasons = zip(self._reasons(keys, item_ids), are_pinned, strict=True)
            slate.reasons = [["pinned"] if is_pinned else why for why, is_pinned in reasons]
        return slate

    def _pick(self) -> bool:
        """Fill the empty slots. Return whether an item is left for a later page."""
        batch, rules, query, slots = self._batch, self._rules, self._query, self._slots
        model, items = batch.model, batch.table.arrays
        state, request = self._page.state, self._spec.request
        if request.strategy is Strategy.RECENT:
            viewed = remembered_keys(model.tables, batch.visitors[self._row], False).tolist()
            keys = np.array([it for it in viewed if it in model.item_ids], np.int64)
            return pick_in_order(items, rules.arrays, query, keys, slots)[1]
        if self._by_baseline:
            keys = keys_of(baseline_items(model, batch.visitors[self._row], batch.now))
            empty, is_left = pick_in_order(items, rules.arrays, query, keys, slots)
            state, request = None, request_at(batch.now)
        else:
            is_next = request.strategy is Strategy.NEXT
            scores_all = rules.has_boosts or not is_next
            empty, is_left = pick_candidates(
                items, rules.arrays, query, batch.slates, batch.ranked, self._row, scores_all, slots
            )
            if is_next and model.config.policy is not Policy.DEFAULT:
                return is_left  # the paper's restriction 2
        if is_left and not empty:
            return True
        need = BackfillRequest(model, batch.table, rules, query, slots, state, request)
        pool = _NO_POOL if self._by_baseline else batch.preview.pool(model, self._row)
        return batch.backfill.fill(need, pool, empty, is_left)

    def _id_of(self, key: int) -> str:
        """Of an item outside the catalogue."""
        if known := self._batch.model.item_ids.get(key) or self._rules.pinned.get(key):
            return known
        return next(it for it in self._spec.scope_ids if bits_of(it) == key % 2**64)

    def _reasons(self, keys: Sequence[int], item_ids: Sequence[str]) -> Iterator[list[str]]:
        batch, rules = self._batch, self._rules
        factors = boosts_of(batch.table.arrays, rules.arrays, self._query.context, np.array(keys))
        for item_id, own in zip(item_ids, factors.T.tolist(), strict=True):
            yield (reasons_for(batch.model, batch.visitors[self._row], item_id) or [BACKFILLED]) + [
                f"{'boosted' if factor > 1 else 'lowered'} ×{factor:.3g} for its {rule.attribute}"
                for rule, factor in zip(rules.conditions, own, strict=True)
                if factor != 1
            ]
