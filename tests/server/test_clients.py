"""What real clients send, and the bounds on what any may."""

import base64
import time

import mlx.core as mx
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_rep
from benchmarks.stalls import HEAVY
from mlx_rep.models.runner import Runner
from mlx_rep.server import Access, app
from mlx_rep.server.fields import Body
from mlx_rep.settings import FIELDS
from tests import tiny
from tests.server.serving import ENDLESS, HI, asking, part, serving, text_of
from tests.server.test_tools import TOOLS
from tests.tiny import picture

CROP = asking(part(picture()), {"type": "text", "text": "\nText Recognition:"})["messages"]
# From mineru-vl-utils 2.0.7.
MINERU = {
    "model": "tiny", "messages": [{"role": "system", "content": "Be helpful."}, *CROP],
    "priority": 0, "temperature": 0.0, "top_p": 0.01, "top_k": 1, "presence_penalty": 1.0,
    "frequency_penalty": 0.05, "repetition_penalty": 1.0, "skip_special_tokens": False,
    "vllm_xargs": {"no_repeat_ngram_size": 100, "debug": False},
}  # fmt: skip
# From Open WebUI 0.12.4, on a chat's second turn.
CALLED = {"id": "a", "type": "function", "function": {"name": "now", "arguments": "{}"}}
SHOWN = {"type": "input_image", "image_url": part(picture(1))["image_url"]["url"]}
SAID = {"type": "input_text", "text": "6"}
OPEN_WEBUI = {
    "model": "tiny", "stream": True, "stream_options": {"include_usage": True}, "tools": TOOLS,
    "messages": [
        *CROP,
        {"role": "assistant", "content": "", "tool_calls": [CALLED], "reasoning_content": "Hm"},
        {"role": "tool", "tool_call_id": "a", "content": [SAID, SHOWN]},
    ],
}  # fmt: skip
LOW = {"type": "image_url", "image_url": part(picture())["image_url"] | {"detail": "low"}}
OTHERS = {
    "messages": [{"role": "user", "name": "a", "content": [LOW]}], "functions": [], "top_p": 0,
    "temperature": 1, "reasoning_effort": "none", "prompt_cache_retention": "24h", "mine": 1,
}  # fmt: skip


@pytest.mark.parametrize("body", [MINERU, OPEN_WEBUI, OTHERS])
def test_a_clients_default_request_is_served(server, body):
    reply = server.post(body)
    assert reply.status_code == 200 and '"completion_tokens": 8' in reply.text
    assert reply.text.count("not known") == reply.text.count("mine is not") == ("mine" in body)


def test_vllms_ngrams_and_a_top_p_of_nought_are_honoured(server):
    def text(**fields):
        return text_of(server.client, HI, False, logit_bias={"504": 99}, **fields)

    assert text(vllm_xargs={"no_repeat_ngram_size": 2}) == text(no_repeat_ngram_size=2) != text()
    assert text_of(server.client, HI, False, top_p=0, temperature=9) == text_of(
        server.client, HI, 0
    )


@pytest.mark.parametrize("stream", [False, True])
def test_docling_gets_its_stop_string(vlm, stream):
    with serving(tiny.scripted(vlm, "<a>b</a>c")) as server:
        fields = {"stop": ["</a>"], "include_stop_str_in_output": True}
        assert text_of(server.client, HI, stream, **fields) == "<a>b</a>"


@pytest.mark.parametrize("stream", [False, True])
def test_logprobs_are_the_models_own(server, vlm, stream):
    seen = tiny.Recorder()
    tokens = vlm.generate("Hi", max_tokens=8, logits_processors=[seen]).tokens
    reply = server.client.chat.completions.create(
        model="", messages=HI, logprobs=True, top_logprobs=3, stream=stream
    )
    choices = [chunk.choices[0] for chunk in (reply if stream else [reply])]
    scored = [token for choice in choices if choice.logprobs for token in choice.logprobs.content]
    assert "".join(token.token for token in scored) == vlm.processor.tokenizer.decode(tokens)
    for token, (_, logits) in zip(scored, seen.calls):
        best = mx.sort(mx.array(logits[0]) - mx.logsumexp(mx.array(logits)))[::-1][:3].tolist()
        assert [top.logprob for top in token.top_logprobs] == pytest.approx(best, abs=1e-3)
        assert token.logprob == pytest.approx(best[0], abs=1e-3)


def test_usage_counts_cached_tokens_and_a_model_can_be_asked_for(server):
    ask = server.client.chat.completions.create
    usages = [ask(model="", **asking(part(picture(77)))).usage for _ in range(2)]
    assert [bool(usage.prompt_tokens_details.cached_tokens) for usage in usages] == [False, True]
    assert server.client.models.retrieve("tiny").id == "tiny"
    assert requests.get(f"{server.url}/v1/models/a/b", timeout=9).status_code == 404


def test_a_video_is_seen_and_a_playlist_is_not_opened(framed_folder, tmp_path):
    def body(data):
        url = "data:video/avi;base64," + base64.b64encode(data).decode()
        return asking(
            {"type": "video_url", "video_url": {"url": url}}, {"type": "text", "text": "?"}
        )

    viewer, video = mlx_rep.load(framed_folder), tiny.clip(tmp_path / "a.avi")
    with serving(viewer) as server:
        text = text_of(server.client, body(video.read_bytes())["messages"], False)
        assert text == viewer.generate("?", videos=video, max_tokens=8).text
        assert "not MP4" in server.post(body(b"ffconcat version 1.0\nfile a.avi\n")).text


def test_any_origin_can_be_allowed(vlm):
    with serving(vlm, Access(origins=("*",))) as server:
        reply = server.post({"messages": HI}, headers={"Origin": "http://chat.test"})
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, "*")


def test_a_long_prompt_gets_comments_and_lets_other_answers_go_on(server, monkeypatch):
    monkeypatch.setattr(app, "_LONGEST_SILENCE", 0.01)
    order, forward = [], Runner._forward  # noqa: SLF001

    def slowly(runner, ids, *more, **arguments):
        order.append("p" if ids.size > 50 else "d")
        time.sleep(0.06 * (ids.size > 50))
        return forward(runner, ids, *more, **arguments)

    monkeypatch.setattr(Runner, "_forward", slowly)
    with server.post(ENDLESS | {"stream": True}, stream=True):
        long = server.post(asking({"type": "text", "text": "a b " * 250}) | {"stream": True})
    assert "\n: working\n" in long.text and "pdpdp" in "".join(order)


@pytest.mark.parametrize("name", HEAVY)
def test_a_heavy_request_is_served_or_refused_by_its_field(server, name):
    reply = server.post({"messages": HI, "max_tokens": 60} | HEAVY[name])
    if "recursive" in name:
        assert reply.json()["usage"]["prompt_tokens"] < 200
    else:
        assert reply.status_code == 400 and reply.json()["error"]["param"] in HEAVY[name]


def test_each_setting_is_bounded_or_refused(server):
    for name in FIELDS.keys() - Body.model_fields.keys():
        assert server.post({"messages": HI, name: True}).json()["error"]["param"] == name


NUMBERS = st.sampled_from([0, 1, -1, 2, 4, 0.5, 1e-300, 1e-30, 999, 2 * 10**6, 1e30, 2**63, 10**40])
WORDS = st.sampled_from(["", "a", "off", "required", "low", "\ud800", "<image>", "{}", "ocr"])
KEYS = st.sampled_from(["type", "role", "content", "1", "1999999", "$ref", "enable_thinking"])
VALUES = st.recursive(
    NUMBERS | st.booleans() | WORDS | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from([*Body.model_fields]), NUMBERS | VALUES, max_size=2))
def test_any_fields_get_an_answer_or_a_refusal_that_names_one(server, fields):
    for name in fields.keys() & {"max_tokens", "max_completion_tokens"}:
        fields[name] = 3 if fields[name] in (999, 2 * 10**6) else fields[name]
    reply = server.post({"messages": HI, "temperature": 0.5} | fields)
    if reply.status_code != 200:
        error = reply.json()["error"]
        assert reply.status_code == 400 and error["message"].startswith(error["param"])
        assert error["param"] in (*fields, "max_tokens"), error
    assert '"error"' not in reply.text or reply.status_code == 400
