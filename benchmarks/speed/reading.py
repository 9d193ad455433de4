"""Each reader's time for a row of a file, beside that for a file a tenth the size."""

import gzip
import os

import polars as pl

from benchmarks.speed.bench import ITEMS
from benchmarks.speed.figures import Figure
from benchmarks.speed.service import timed
from trodden.streams.files.catalogues.catalog import read_catalog
from trodden.streams.files.formats.records.snowplow import FIELDS
from trodden.streams.files.logs.log import scan_log

PRODUCTS = 50_000

_VISITOR = pl.col("visitor_id").str.strip_prefix("visitor-").cast(int)
_ADDRESS = pl.format("10.{}.{}.{}", _VISITOR // 65536, _VISITOR // 256 % 256, _VISITOR % 256)


def measure(bench):
    os.environ["TRODDEN_HOME"] = str(bench.folder)  # an access log's visitors need a key from there
    events = 10_000_000 if bench.large else bench.scaled(1_000_000)
    for read, source, rows, writers in [
        (_read_log, lambda rows: bench.made_up_log(rows, ITEMS), events, _LOGS),
        (read_catalog, bench.made_up_catalog, bench.scaled(PRODUCTS), _CATALOGS),
    ]:
        for name, write in writers.items():
            path, costs = bench.folder / ("read.gz" if write is _gzipped else "read"), []
            for size in rows // 10, rows:
                write(pl.read_csv(source(size), infer_schema=False), path)
                costs.append(1e6 / size * timed(read, path))
            yield Figure(f"Reading {name}, {rows:,} rows; a tenth. µs a row", *reversed(costs))


def _read_log(path):
    """As far as a replay takes it before sending: checked and in order."""
    for _ in scan_log(path).parts():
        pass


def _lines(rows, template, *columns):
    return "\n".join(rows.select(pl.format(template, *columns)).to_series()) + "\n"


def _gzipped(rows, path):
    path.write_bytes(gzip.compress(rows.write_csv().encode(), 1))


def _access_log(rows, path):
    time = pl.col("timestamp").str.to_datetime(time_zone="UTC").dt.to_string("%d/%b/%Y:%T %z")
    line = '{} - - [{}] "GET /products/{} HTTP/1.1" 200 512 "-" "Mozilla/5.0"'
    path.write_text(_lines(rows, line, _ADDRESS, time, "item_id"))


def _w3c_log(rows, path):
    time = pl.col("timestamp").str.to_datetime(time_zone="UTC").dt.to_string("%F %T")
    line = "{} {} GET /products/{} 200 Mozilla/5.0"
    fields = "#Fields: date time c-ip cs-method cs-uri-stem sc-status cs(User-Agent)\n"
    path.write_text(fields + _lines(rows, line, time, _ADDRESS, "item_id"))


def _sessions(rows, path):
    rows.group_by("visitor_id").agg(events=pl.struct("timestamp", "item_id")).write_ndjson(path)


def _snowplow(rows, path):
    given = {"collector_tstamp": "timestamp", "domain_userid": "visitor_id"}
    given |= {"event": pl.lit("page_view"), "page_url": "/products/" + pl.col("item_id")}
    events = rows.select(**{it: given.get(it, pl.lit(None, pl.String)) for it in FIELDS})
    events.write_csv(path, separator="\t", include_header=False)


def _shopify_export(rows, path):
    names = {"item_id": "Handle", "categories": "Type", "description": "Body (HTML)"}
    names |= {"price": "Variant Price", "brand": "Vendor", "size": "Option1 Value"}
    rows.rename(names).with_columns(pl.lit("Size").alias("Option1 Name")).write_csv(path)


def _merchant_feed(rows, path):
    tags = {"id": "item_id", "product_type": "categories", "link": "url", "image_link": "image"}
    tags |= {name: name for name in ("title", "price", "brand", "size", "description")}
    entry = "".join(f"<g:{tag}>{{}}</g:{tag}>" for tag in tags)
    entries = _lines(rows, f"<item>{entry}</item>", *tags.values())
    start = '<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0"><channel>'
    path.write_text(f"{start}{entries}</channel></rss>")


_LOGS = {
    "a log as CSV": pl.DataFrame.write_csv,
    "gzipped CSV": _gzipped,
    "JSON Lines": pl.DataFrame.write_ndjson,
    "Parquet": pl.DataFrame.write_parquet,
    "an access log": _access_log,
    "a W3C log": _w3c_log,
    "sessions with nested events": _sessions,
    "Snowplow's stream": _snowplow,
}
_CATALOGS = {
    "a catalogue as CSV": pl.DataFrame.write_csv,
    "a Shopify export": _shopify_export,
    "a Merchant feed": _merchant_feed,
}
