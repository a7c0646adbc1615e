"""A server on the loopback address, and ways to ask it."""

import base64
import io
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import openai
import requests
import uvicorn

from mlx_rep import Settings
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.model import Model
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.server import Access, listen
from mlx_rep.server.app import make_app
from mlx_rep.server.uploads import Uploads
from mlx_rep.server.worker import Worker

HI = [{"role": "user", "content": "Hi"}]
ENDLESS = {"messages": HI, "max_tokens": 4000, "min_tokens": 4000, "on_loop": "off", "draft": "off"}


@contextmanager
def serving(vlm, access=Access(), queue=64, reader=None, **defaults):  # noqa: B008
    settings, log = Settings(**{"max_tokens": 8} | defaults), []
    model = Model(vlm.model, vlm.processor, PrefixCache(10**7))
    worker = Worker(model, settings, queue)
    uploads = Uploads(worker, model, LazyModel.of(reader or vlm))
    http = uvicorn.Server(
        uvicorn.Config(
            make_app(worker, uploads, "tiny", settings, access, log.append), log_level="error"
        )
    )
    with listen("127.0.0.1", 0) as socket:
        threads = [
            threading.Thread(target=worker.run),
            threading.Thread(target=http.run, args=([socket],)),
        ]
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"
        for thread in threads:
            thread.start()
        client = openai.OpenAI(
            base_url=f"{url}/v1", api_key=access.api_key or "none", max_retries=0
        )

        def post(body, **more):
            return requests.post(f"{url}/v1/chat/completions", json=body, timeout=60, **more)

        try:
            yield SimpleNamespace(url=url, client=client, post=post, worker=worker, log=log)
        finally:
            worker.stop()
            http.should_exit = True
            for thread in threads:
                thread.join()


def part(image):
    image.save(data := io.BytesIO(), "PNG")
    return shown("data:image/png;base64," + base64.b64encode(data.getvalue()).decode())


def shown(url):
    return {"type": "image_url", "image_url": {"url": url}}


def asking(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def text_of(client, messages, stream, **fields):
    reply = client.chat.completions.create(
        model="any", messages=messages, stream=stream, extra_body=fields
    )
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    return reply.choices[0].message.content
