"""A Faust agent as it is usually written: a Redis GET, a Redis SET and a send for each event.

It learns nothing. The benchmark runs it beside Trodden's worker.
"""

import json
import sys

import faust
import uvloop
from redis import Redis

from trodden.streams.config.site import Site
from trodden.streams.store.kafka.topics import Topic


async def run(site, scratch):
    app = faust.App(
        f"{site.name}.ordinary",
        broker=f"kafka://{site.kafka}",
        datadir=scratch,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
    )
    redis = Redis.from_url(site.redis)  # the blocking client, since it takes less CPU
    output = app.topic(Topic.RECOMMENDATIONS.of(site))

    @app.agent(app.topic(Topic.EVENTS.of(site)))
    async def remember(events):
        async for event in events:
            key = f"{site.name}:{event['visitor_id']}"
            history = json.loads(redis.get(key) or "[]")
            redis.set(key, json.dumps([event["item_id"], *history[:19]]))
            slate = {"slate_id": event["id"], "items": history[:3]}
            await output.send(key=event["visitor_id"], value=slate)

    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    uvloop.run(run(Site(*sys.argv[1:4]), scratch=sys.argv[4]))
