"""Records as Segment, Snowplow and a site's own producers write them."""

import json

from trodden.streams.files.formats.records.snowplow import FIELDS

ECOMMERCE = "iglu:com.snowplowanalytics.snowplow.ecommerce"
NOON = "2024-01-31T12:00:00Z"
REFUSALS = [False, 0, 0.0, "0.0", "False", "FALSE", "f", "N", " no ", "off", "denied", "Opt-out"]
CONSENTS = [True, 1, "t", "yes", "granted", "newsletter", "", None]


def segment(event, visitor="anon", message="m", time=NOON, **properties):
    return {
        "type": "track",
        "event": event,
        "anonymousId": visitor,
        "userId": None,
        "messageId": message,
        "timestamp": time,
        "properties": properties,
        "context": {"ip": "192.0.2.1", "page": {"url": "https://shop.example/"}},
    }


def snowplow(name, **fields):
    fields = {
        "collector_tstamp": "2024-01-31 12:00:01.000",
        "derived_tstamp": "2024-01-31 12:00:00.000",
        "event_name": name,
        "event_id": "e",
        "domain_userid": "anon",
        "domain_sessionid": "s",
        "page_url": "https://shop.example/p/mug?from=home",
    } | fields
    return "\t".join(fields.get(it, "") for it in FIELDS).encode()


def snowplow_action(action, *entities):
    def described(name, data):
        return {"schema": f"{ECOMMERCE}/{name}/jsonschema/1-0-0", "data": data}

    return snowplow(
        "snowplow_ecommerce_action",
        unstruct_event=json.dumps(
            {"data": described("snowplow_ecommerce_action", {"type": action})}
        ),
        contexts=json.dumps({"data": [described(*it) for it in entities]}),
    )


def as_bytes(value):
    return json.dumps(value).encode() if isinstance(value, dict | list) else value
