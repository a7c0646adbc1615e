"""The server, over real sockets on the loopback address, with the official client."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from mlx_rep.cli.arguments import parse, serve_parser
from mlx_rep.models.batch import Batch
from mlx_rep.server import Access, listen
from mlx_rep.server.bodies import LARGEST_BODY
from mlx_rep.server.requests import parse as parse_request
from tests import tiny
from tests.server.serving import ENDLESS, HI, asking, part, serving, shown, text_of, until
from tests.tiny import picture


@pytest.mark.slow
def test_clients_at_once_each_get_what_they_would_alone(server, vlm, monkeypatch):
    widths, feed = [], Batch.feed
    monkeypatch.setattr(Batch, "feed", lambda b, *a: widths.append(len(b.rows)) or feed(b, *a))
    cases = []
    for n in range(8):
        parts = [{"type": "text", "text": f"Question {n}"}, part(picture(n))][:: 1 if n % 2 else -1]
        turns = [
            {"role": "system", "content": "Be brief."},
            *HI,
            {"role": "assistant", "content": "Yes"},
        ]
        fields = {"max_tokens": 30 + n, "temperature": n / 4, "seed": n, "presence_penalty": n / 10}
        cases.append((turns[: 3 * (n % 3 == 0)] + asking(*parts)["messages"], n % 4 < 2, fields))
    cases[5][2]["max_kv_size"] = 256
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda case: text_of(server.client, *case[:2], **case[2]), cases))
    assert texts == [vlm.generate(messages, **fields).text for messages, _, fields in cases]
    assert max(widths) > 1


def test_openais_and_vllms_fields_are_ours(server, vlm):
    whole = vlm.generate("Hi", max_tokens=12, repetition_penalty=1.3)
    fields = {
        "max_completion_tokens": 12,
        "repetition_penalty": 1.3,
        "top_k": -1,
        "n": 1,
        "tools": None,
    }
    stop = whole.text.split()[-2]
    prediction = {"type": "content", "content": whole.text}
    reply = server.post({"messages": HI, "stop": stop, "prediction": prediction, **fields}).json()
    (choice,) = reply["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (
        whole.text.partition(stop)[0],
        "stop",
    )
    assert reply["usage"]["prompt_tokens"] == whole.prompt_tokens
    assert reply["id"] in server.log[-1] and whole.text.split()[0] not in server.log[-1]
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "boolean"}}}
    assert text_of(server.client, HI, False, response_format=schema) in ("true", "false")
    assert (
        "top_p" in server.post({"messages": HI, "top_p": 0.5}).json()["choices"][0]["warnings"][0]
    )


def test_a_stream_ends_with_its_reason_its_doubts_and_its_usage(server):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *_, last, usage = server.client.chat.completions.create(model="", messages=HI, **options)
    assert (last.choices[0].finish_reason, last.choices[0].doubts[0]["kind"]) == (
        "length",
        "length",
    )
    assert (usage.choices, usage.usage.completion_tokens) == ([], 8)


@pytest.mark.parametrize(("on_loop", "reason"), [("stop", "length"), ("rewind", "stop")])
def test_a_loop_is_told_of_in_a_way_that_clients_know(vlm, on_loop, reason):
    with serving(
        tiny.scripted(vlm, "Tides" + " ." * 500), max_tokens=900, loop_horizon=0
    ) as server:
        (choice,) = server.post({"messages": HI, "on_loop": on_loop}).json()["choices"]
    assert (choice["finish_reason"], choice["doubts"][0]["kind"]) == (reason, "loop")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"messages": HI, "n": 2}, "n: it can't"),
        ({"messages": HI, "guided_regex": "a"}, "guided_regex"),
        ({"messages": HI, "processor_kwargs": {}}, "processor_kwargs"),
        ({"messages": HI, "temperature": "hot"}, "temperature"),
        ({"messages": HI, "max_tokens": 3, "max_completion_tokens": 4}, "twice"),
        ({"messages": [{"role": "king", "content": "a"}]}, "messages[0].role"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user", "content": "a b " * 3000}]}, "context"),
        (asking(shown("data:image/png;base64,AAAA")), "picture 1"),
        (asking({"type": "input_audio"}), "content[0].type"),
    ],
)
def test_a_bad_request_is_a_400_that_names_its_fault(server, body, named, stream):
    reply = server.post(body | {"stream": stream})
    assert reply.status_code == 400 and named in reply.json()["error"]["message"]


def test_no_path_is_read_and_no_address_is_fetched(server, tmp_path):
    picture().save(path := tmp_path / "a.png")
    with listen("127.0.0.1", 0) as bait:
        for url in (str(path), path.as_uri(), f"http://127.0.0.1:{bait.getsockname()[1]}/a.png"):
            assert "data: URL" in server.post(asking(shown(url))).json()["error"]["message"]
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_a_body_that_is_too_large_or_not_json_is_refused(server):
    assert server.post({"messages": HI, "user": "a" * LARGEST_BODY}).status_code == 413
    assert server.post(None, data="{").status_code == 400
    assert "message" in requests.get(f"{server.url}/v1/other", timeout=9).json()["error"]


def test_a_web_page_and_a_wrong_key_are_refused(vlm):
    with serving(vlm, Access("key", origins=("http://chat.test",))) as server:

        def status(**headers):
            return server.post(
                {"messages": HI}, headers={"Authorization": "Bearer key"} | headers
            ).status_code

        assert [status(), status(Origin="http://chat.test"), status(Host="localhost:1")] == [
            200
        ] * 3
        assert [status(Origin="http://other.test"), status(Host="other.test")] == [403, 403]
        assert status(Authorization="Bearer other") == 401
        assert [model.id for model in server.client.models.list()] == ["tiny"]


def test_a_full_queue_is_a_429_and_a_client_that_hangs_up_frees_its_row(vlm):
    with serving(vlm, queue=0, batch_size=1) as server:
        with server.post(ENDLESS | {"stream": True}, stream=True):
            refused = server.post({"messages": HI})
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
            assert requests.get(f"{server.url}/health", timeout=9).json()["requests"] == 1
        until(lambda: not server.worker.load)
        with pytest.raises(requests.Timeout):
            requests.post(f"{server.url}/v1/chat/completions", json=ENDLESS, timeout=0.3)
        until(lambda: sum(line.startswith("499") for line in server.log) == 2)
        assert server.post({"messages": HI}).status_code == 200


def test_when_memory_runs_out_a_stream_goes_on_where_it_was(server, vlm, monkeypatch):
    passes, feed = [], Batch.feed

    def failing(batch, *arguments):
        passes.append(None)
        if len(passes) == 9:
            raise MemoryError
        return feed(batch, *arguments)

    monkeypatch.setattr(Batch, "feed", failing)
    fields = {"max_tokens": 120, "draft": "off"}
    with ThreadPoolExecutor(2) as pool:
        texts = list(pool.map(lambda _: text_of(server.client, HI, True, **fields), range(2)))
    assert len(passes) >= 9 and texts == [vlm.generate("Hi", **fields).text] * 2


@pytest.mark.parametrize(("flags", "limit"), [([], 8192), (["--max-tokens", "50"], 50)])
def test_a_request_with_no_limit_has_room_for_a_dense_page(flags, limit):
    _, defaults = parse(flags, "serve")
    assert (
        parse_request(json.dumps({"messages": HI}).encode(), defaults).settings.max_tokens == limit
    )
    assert "tokens to keep. (default: 8192)" in " ".join(serve_parser().format_help().split())


@pytest.mark.slow
def test_the_command_serves_and_ends_cleanly_on_sigterm(folder):
    command = [sys.executable, "-m", "mlx_rep", "serve", "--model", str(folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        url = next(line for line in process.stderr if "serving" in line).split()[-1]
        body = ENDLESS | {"stream": True}
        with requests.post(f"{url}/chat/completions", json=body, stream=True, timeout=60) as reply:
            process.send_signal(signal.SIGTERM)
            *_, last = filter(None, reply.iter_lines())
        assert "stopping" in json.loads(last.removeprefix(b"data: "))["error"]["message"]
        assert process.wait(30) == 0 and "Traceback" not in process.stderr.read()
