"""Tells the user, on standard error, what was made of a file and what was left out."""

import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import attrgetter
from pathlib import Path
from tempfile import NamedTemporaryFile

from trodden.models.arrivals import lifetime
from trodden.models.errors import InputError
from trodden.streams.cli.output import print_fields, print_note
from trodden.streams.files.account import Account
from trodden.streams.files.catalogues.catalog import Catalog
from trodden.streams.files.logs.log import Log
from trodden.streams.files.logs.visitors import is_implausible
from trodden.streams.files.orders.sales import LoggedSales
from trodden.streams.schemas.events import milliseconds_now, moment
from trodden.streams.schemas.items import Item

_EXAMPLES = 5
_COLUMNS = 12


def summarise_log(log: Log, given: int, loaded: int, rejected: Path | None) -> None:
    """The catalogue had so many items `given` in a file, and so many others already `loaded`."""
    first, last = (f"{moment(time):%Y-%m-%d %H:%M:%S}" for time in log.span)
    facts = {
        "Events": f"{log.events:,}, of which {log.views:,} views",
        "Time span": f"{first} to {last} UTC",
        "Visitors": log.visitors,
        "Items": len(log.items()),
        **describe_sales(log.sales),
    }
    if log.sales.rows != log.sales.events:
        facts = {"Usable rows": _rows_and_events(log)} | facts
    if loaded:
        facts["Catalogue"] = f"the site's own {loaded:,} items" + f", and {given:,} given" * bool(
            given
        )
    shares = [_share(log.catalogued, log.views, "views")] if log.views else []
    if bought := log.sales.purchases.items:
        shares.append(_share(log.bought_in_catalogue(), len(bought), "bought items"))
    if (given or loaded) and shares:
        facts["In the catalogue"] = ", ".join(shares)
    summarise(log.account, facts, rejected)
    for warning in _warnings(log):
        print_note(f"Warning: {warning}")


def describe_sales(sales: LoggedSales) -> dict[str, object]:
    facts: dict[str, object] = {}
    for count, money, totals in [
        ("Orders", "Revenue", sales.purchases),
        ("Refunds", "Refunded", sales.refunds),
    ]:
        if totals.count:
            facts[count] = f"{totals.count:,}, with {_counted(totals.lines, 'line')}"
            sums = [
                f"{it:,} {code or 'in no named currency'}" for code, it in totals.money().items()
            ]
            sums += [f"{totals.unpriced:,} with no amount"] * bool(totals.unpriced)
            facts[money] = "; ".join(sums)
    return facts


def _rows_and_events(log: Log) -> str:
    sales = log.sales
    rows, events = _counted(sales.rows, "row"), _counted(sales.events, "event")
    return f"{log.rows:,}; the orders' {rows} became {events}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _share(part: int, whole: int, what: str) -> str:
    return f"{1000 * part // whole / 10}% of {what}"


def _warnings(log: Log) -> Iterator[str]:
    """What looks wrong in a log, though no row of it is at fault."""
    events, visitor = log.busiest
    if is_implausible(events, log.events):
        yield (
            f"one visitor, {visitor[:40]!r}, has {events / log.events:.1%} of the events. "
            "It may be a crawler, an id that guests share, or a proxy in a log without "
            "X-Forwarded-For. Remove its rows, or choose a column with --column visitor_id=COLUMN."
        )
    read = {name for name, _ in log.account.columns}
    if log.views and "quantity" in read and "type" not in read and not log.sales.events:
        yield (
            "the rows have a quantity, but were read as views. If they are purchases, say which "
            "column names the order with --column order_id=COLUMN, or add a column type."
        )
    purchases = log.sales.purchases
    if purchases.count and not purchases.lines:
        yield (
            "no order names an item, so none teaches what to recommend. "
            "If a column has the items, choose it with --column item_id=COLUMN."
        )
    if orders := purchases.partly_priced:
        yield f"a line has no price, and adds nothing, in {orders:,} of the orders."
    if log.untimely > log.views / 10:
        yield (
            f"{log.untimely:,} of {log.views:,} views are of an item before its `published` or "
            "after its `expires`, when no slate may hold it. Check the catalogue's dates."
        )
    if log.on_the_hour > max(1, log.events / 4):
        yield (
            f"{log.on_the_hour:,} of {log.events:,} events have no time of day, or only the hour. "
            "Those of one time are taken in the file's order, and count as one session of their "
            "visitor. If the time has its own column, use --column timestamp=COLUMN."
        )


def summarise_catalog(catalog: Catalog, rejected: Path | None) -> None:
    items = catalog.items
    having = {
        name: _count(items, name) for name in ("categories", "url", "image", "price", "variants")
    }
    rare = {name: _count(items, name) for name in ("published", "expires", "embedding")}
    having |= {name: number for name, number in rare.items() if number}
    filled = ", ".join(f"{name} {count:,}" for name, count in having.items())
    facts = {"Items": len(items), "Items with": filled}
    if unavailable := len(items) - sum(map(Item.is_in_stock, items)):
        facts["Cannot be bought"] = unavailable
    now = milliseconds_now()
    if rare["published"] and (early := sum(now < lifetime(item)[0] for item in items)):
        facts["Not yet published"] = early
    if rare["expires"] and (expired := sum(lifetime(item)[1] <= now for item in items)):
        facts["Expired"] = expired
    summarise(catalog.account, facts, rejected)


def _count(items: list[Item], field: str) -> int:
    return sum(map(bool, map(attrgetter(field), items)))


def summarise(account: Account, facts: Mapping[str, object], rejected: Path | None = None) -> None:
    """Without `rejected`, any rejected rows go to a new temporary file."""
    several = f", {len(account.files):,} files" * (len(account.files) > 1)
    print_note(f"{account.path} ({', '.join(sorted(account.formats))}{several})")
    fields = {"Columns": _columns(account), **facts}
    if account.passed_over:
        counts = account.passed_over.most_common()
        fields["Passed over"] = "; ".join(f"{rows:,} {what}" for what, rows in counts)
    reasons = account.reasons()
    if reasons or rejected:
        fields["Rejected"] = f"{reasons.total():,}, listed in {_written(account, rejected)}"
    print_fields(fields, sys.stderr)
    for reason, rows in reasons.most_common(_EXAMPLES):
        print_note(f"    {rows:,} because {reason}")
    for line, reason, file in islice(account.rejected(), _EXAMPLES):
        print_note(f"{file}, line {line}, is left out: {reason}.")
    for warning in account.warnings:
        print_note(f"Warning: {warning}")


def _columns(account: Account) -> str:
    pairs = sorted(account.columns, key=lambda pair: pair[0] == pair[1])
    names = [name if name == source else f"{name} = {source}" for name, source in pairs]
    more = f" and {len(names) - _COLUMNS} more" * (len(names) > _COLUMNS)
    return ", ".join(names[:_COLUMNS]) + more


def _written(account: Account, out: Path | None) -> Path:
    try:
        if out is None:
            with NamedTemporaryFile(prefix="trodden-rejected-", suffix=".csv", delete=False) as new:
                out = Path(new.name)
        account.write_rejected(out)
    except OSError as error:
        raise InputError(
            f"Cannot write the rejected rows: {error}. Choose a file with --rejected."
        ) from None
    return out
