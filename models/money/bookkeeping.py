"""Enters a batch's clicks, orders and refunds into the visitors' ledgers, and counts them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from trodden.models.arrays import Array
from trodden.models.money.ledger import MOST_KEPT, Click, Enrolment, Ledger, LedgerOrder
from trodden.models.money.lines import Posting, add_lines, take_back, total_of
from trodden.models.money.takings import (
    SITE,
    THROTTLED,
    UNMATCHED,
    Accounting,
    MoneyCounts,
    MoneyFigure,
    TotalChange,
)
from trodden.models.orders import Order
from trodden.models.recommend.event import Event
from trodden.models.recommend.hashing import low_bits_of
from trodden.models.recommend.visitor.sessions import EventStatus
from trodden.models.recommend.visitor.storage import VisitorBatch

_CHANGE_ORDERS = frozenset(["purchase", "login", "erase"])  # which ones a ledger has
_CONCERNED = _CHANGE_ORDERS | {"refund"}
_ANY_ORDER = -1  # in place of an order's key, for all that a login or an erasure may change


class Bookkeeper:
    """Of one batch. It decodes only the ledgers that an event concerns, and each of them once."""

    def __init__(self, batch: VisitorBatch, accounting: Accounting) -> None:
        self._batch, self._accounting = batch, accounting
        self._trial, self._open = low_bits_of(accounting.trial), dict[int, Ledger]()
        self.takings = MoneyCounts()

    def next_run(self, events: Sequence[Event], start: int) -> tuple[int, dict[int, list[int]]]:
        """Where the run from `start` ends, and by its purchases what their orders have so far.

        It ends before a purchase for which that depends on an event of the run, since only
        learning tells whether that event is applied. `count` each run before asking for the next.
        """
        counted: dict[int, list[int]] = {}
        changed = defaultdict[str, set[int]](set)  # by visitor, the keys of orders
        for at in range(start, len(events)):
            if (event := events[at]).feedback not in _CHANGE_ORDERS:
                continue
            keys = changed[event.visitor_id]
            if event.feedback != "purchase":
                keys.add(_ANY_ORDER)
            elif event.order and (key := low_bits_of(event.order.order_id)):
                order = self._ledger_of(event).orders.get(key)
                if key in keys or _ANY_ORDER in keys or (order and keys):  # others may push it out
                    return at, counted
                if order:
                    counted[at - start] = [*dict.fromkeys(it.item for it in order.lines if it.item)]
                keys.add(key)
        return len(events), counted

    def count(self, events: Sequence[Event], results: Array) -> None:
        applied = results["status"] == EventStatus.APPLIED.value
        concerned = [at for at, event in enumerate(events) if event.feedback in _CONCERNED]
        concerned += results["clicked"].nonzero()[0].tolist()
        if self._accounting.trial:  # each visitor's first event, and their first after any erasure
            _, first = np.unique(results["visitor"][applied], return_index=True)
            concerned += [*applied.nonzero()[0][first], *results["session_ended"].nonzero()[0]]
        for at in sorted(set(concerned)):
            event, result = events[at], results[at]
            if result["clicked"]:  # a repeated view can bring the slate of an earlier click
                item, placement = int(result["clicked_item"]), int(result["clicked_in"])
                self._ledger_of(event).add_clicks([Click(event.time // 1000, item, placement)])
            if applied[at]:
                self._enter(event)

    def store(self) -> None:
        self._batch.ledgers |= {row: ledger.encoded() for row, ledger in self._open.items()}

    def _ledger_of(self, event: Event) -> Ledger:
        row = self._batch.rows[event.visitor_id]
        if row not in self._open:
            self._open[row] = Ledger.decoded(self._batch.ledgers.get(row))
        return self._open[row]

    def _enter(self, event: Event) -> None:
        if event.feedback == "erase":
            self._open[self._batch.rows[event.visitor_id]] = Ledger()
            return
        ledger = self._ledger_of(event)
        if event.anonymous_id:
            ledger.merge(self._copy_of(event.anonymous_id))
        if self._trial and self._trial not in ledger.trials:
            held_out = self._accounting.holds_out(event.visitor_id)
            ledger.enrol(self._trial, Enrolment(held_out))
            self.takings.enrolled[held_out] += 1
        if event.feedback == "purchase":
            self._purchase(ledger, event, event.order or Order())
        elif event.feedback == "refund" and ledger.is_new_refund(low_bits_of(event.id)):
            self._refund(ledger, event, event.order or Order())

    def _copy_of(self, visitor_id: str) -> Ledger:
        row = self._batch.rows[visitor_id]
        ledger = self._open.get(row)
        return Ledger.decoded(ledger.encoded() if ledger else self._batch.ledgers.get(row))

    def _purchase(self, ledger: Ledger, event: Event, part: Order) -> None:
        figures, key = self.takings.figures, low_bits_of(part.order_id)
        known = ledger.orders.get(key)
        order = known or LedgerOrder(0 if event.throttled else self._trial, event.throttled)
        currency = part.currency or order.currency or self._accounting.currency
        credited = order.placements()
        placements = ledger.credited_placements(event.time // 1000)
        postings = add_lines(order, part, currency, placements)
        figures.update(MoneyFigure(it, "orders", currency) for it in order.placements() - credited)
        if not known:
            figures.update(MoneyFigure(it, "orders", currency) for it in _accounts_of(order))
        self._count(order, "sales", currency, postings)
        self._add_to_trial(ledger, order, None, not known)
        self._add_to_trial(ledger, order, currency, total_of(postings))
        if key:
            ledger.keep_order(key, order)

    def _refund(self, ledger: Ledger, event: Event, refund: Order) -> None:
        figures, order = self.takings.figures, ledger.orders.get(low_bits_of(refund.order_id))
        figures[MoneyFigure(SITE, "refunds")] += 1
        if order is None:
            figures[MoneyFigure(UNMATCHED, "refunds")] += 1
            currency = refund.currency or self._accounting.currency
            if refund.value and not event.throttled:  # or a page could take any amount away
                for account in SITE, UNMATCHED:
                    figures[MoneyFigure(account, "refunded", currency)] += refund.value
        elif refund.value is None or refund.currency in ("", order.currency):
            postings, currency = take_back(order, refund), order.currency or ""
            self._count(order, "refunded", currency, postings)
            self._add_to_trial(ledger, order, currency, -total_of(postings))
        else:  # there is no rate of exchange
            figures[MoneyFigure(UNMATCHED, "refunds")] += 1

    def _count(
        self,
        order: LedgerOrder,
        measure: Literal["sales", "refunded"],
        currency: str,
        postings: list[Posting],
    ) -> None:
        accounts = _accounts_of(order)
        for placement, amount in postings:
            for account in accounts if placement is None else (*accounts, placement):
                self.takings.figures[MoneyFigure(account, measure, currency)] += amount

    def _add_to_trial(
        self, ledger: Ledger, order: LedgerOrder, currency: str | None, amount: int
    ) -> None:
        if not (amount and self._trial and order.trial == self._trial):
            return
        totals = ledger.trials[self._trial]
        if currency is None:
            before, after = totals.purchases, totals.purchases + amount
            totals.purchases = after
        else:
            before = totals.revenue.get(currency, 0)
            after = totals.revenue[currency] = min(max(before + amount, 0), MOST_KEPT)
        self.takings.changes.append(TotalChange(totals.held_out, currency, before, after))


def _accounts_of(order: LedgerOrder) -> tuple[int | str, ...]:
    return (SITE, THROTTLED) if order.throttled else (SITE,)
