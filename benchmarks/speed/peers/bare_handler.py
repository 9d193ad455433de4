"""The least that an ASGI application can do: read the request, and send a fixed answer."""

import sys

import uvicorn

BODY = b'{"slate_id":"a","items":[{"item_id":"b"},{"item_id":"c"},{"item_id":"d"}]}'
HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(BODY))]


async def app(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
    await send({"type": "http.response.body", "body": BODY})


uvicorn.run(app, port=int(sys.argv[1]), lifespan="off", access_log=False, log_level="error")
