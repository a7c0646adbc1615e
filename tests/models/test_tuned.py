"""The tuned path for CPUs, tiles, and models that change threads."""

import sys
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import mlx.nn as nn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlx_vlm.models.activations import swiglu

import mlx_rep.compat
from mlx_rep.models import cpu, encoding
from mlx_rep.models.cpu import operations
from mlx_rep.models.loading import evaluate
from mlx_rep.models.preparing import from_arrays
from tests import tiny

on_a_linux_cpu = pytest.mark.skipif(not cpu.is_tuned(), reason="only a Linux CPU is tuned")
MORE_FAMILIES = ["qwen3_vl", "paddleocr_vl", "dots_ocr", "mistral3", "deepseekocr", "gemma3n"]


@pytest.fixture
def at_any_size(monkeypatch):
    for name in ("SMALLEST_PRODUCT", "SMALLEST_ACTIVATION", "SMALLEST_ROW"):
        monkeypatch.setattr(operations, name, 0)


def logits_of(family):
    runner = family.answer().runner
    rows = [runner.seek([]), runner.feed(mx.array([20])), runner.seek([20, 21, 22, 23])]
    if runner.takes(3):
        rows.append(runner.feed(mx.array([30]), [31, 32]))
    return np.concatenate(rows)


@on_a_linux_cpu
@pytest.mark.parametrize("name", tiny.FAMILIES + MORE_FAMILIES)
def test_every_family_gets_the_logits_of_the_plain_path(name, at_any_size, monkeypatch):
    tuned = logits_of(tiny.family(name))
    monkeypatch.setattr(cpu, "is_tuned", lambda: False)
    plain = logits_of(tiny.family(name))
    np.testing.assert_allclose(tuned, plain, atol=1e-3)
    assert not np.array_equal(tuned, plain)


@on_a_linux_cpu
@settings(max_examples=60)
@given(
    st.sampled_from([None, "causal", "flags", "numbers"]),
    st.integers(1, 9),
    st.integers(0, 5),
    st.sampled_from([1, 3]),
    st.sampled_from([16, 2**20]),
    st.sampled_from([0.3, 30.0]),
)
def test_attention_equals_mlx(kind, length, cached, group, scores_at_once, scale):
    span = length + cached
    shapes = (2, 2 * group, length, 8), (2, 2, span, 8), (2, 2, span, 4), (2, 1, length, span)
    q, k, v, noise = (mx.random.normal(s, key=mx.random.key(n)) for n, s in enumerate(shapes))
    mask = {"flags": (noise > 0) | (mx.arange(span) == 0), "numbers": noise}.get(kind, kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operations, "SMALLEST_PRODUCT", 0)
        patch.setattr(operations, "_SCORES_AT_ONCE", scores_at_once)
        patch.setattr(operations, "_QUERIES_AT_ONCE", 4)
        ours = operations.attention(q, k, v, scale=scale, mask=mask)
    theirs = mx.fast.scaled_dot_product_attention(q, k, v, scale=scale, mask=mask)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@on_a_linux_cpu
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (operations.gelu, nn.gelu),
        (operations.gelu_by_tanh, nn.gelu_approx),
        (operations.gelu_by_sigmoid, nn.gelu_fast_approx),
        (operations.silu, nn.silu),
        (lambda x: operations.swiglu(x, x), lambda x: swiglu(x, x)),
    ],
)
def test_activations_equal_mlx(ours, theirs):
    x = mx.concatenate([mx.linspace(-12, 12, 70_000), mx.array([-1e4, -200, 200, 1e4])])
    np.testing.assert_allclose(operations.activation(ours, x), theirs(x), atol=1e-5, rtol=1e-5)


@on_a_linux_cpu
def test_a_callers_own_mlx_code_is_left_alone(at_any_size):
    layer, x = nn.Linear(300, 300), mx.random.normal((3, 300))
    mx.eval(layer, x)
    before = nn.Linear.__call__, mx.fast.scaled_dot_product_attention
    plain = np.array(nn.gelu(layer(x)))
    with cpu.tuned(), ThreadPoolExecutor(1) as other_thread:
        assert not np.array_equal(nn.gelu(layer(x)), plain)
        assert np.array_equal(
            other_thread.submit(lambda: np.array(nn.gelu(layer(x)))).result(), plain
        )
        np.testing.assert_allclose(mx.compile(lambda y: nn.gelu(layer(y)))(x), plain, atol=1e-5)
    assert (nn.Linear.__call__, mx.fast.scaled_dot_product_attention) == before


def test_a_mac_keeps_mlx_kernels(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    plain = mx.fast.scaled_dot_product_attention
    with cpu.tuned():
        assert mx.fast.scaled_dot_product_attention is plain


@pytest.mark.parametrize("name", ["idefics3", "granite_docling", "gemma3"])
def test_like_tiles_are_encoded_once_and_give_the_same_embeddings(name, monkeypatch):
    family = tiny.family(name)
    tile = family.inputs["pixel_values"]
    pixels = mx.concatenate([tile, -tile, tile, tile], axis=tile.ndim - 4)
    ids = [5, *[family.media] * 16, 7]
    source = from_arrays(family.model, ids, {"pixel_values": pixels})
    tower = type(family.model.get("vision_model") or family.model["vision_tower"])
    call, counts = tower.__call__, []
    monkeypatch.setattr(
        tower, "__call__", lambda t, x, *a, **k: counts.append(len(x)) or call(t, x, *a, **k)
    )
    tiled = encoding.encode(family.model, source).features
    assert sum(counts) == 2
    monkeypatch.setattr(encoding, "with_tiled_tower", lambda model: model)
    for feature, whole in encoding.encode(family.model, source).features.items():
        np.testing.assert_allclose(tiled[feature], whole, atol=1e-5)


@pytest.mark.parametrize("name", ["glm_ocr", "hunyuan_vl", "mistral3"])
def test_a_model_runs_in_another_thread_than_it_was_loaded_in(name):
    family = tiny.family.__wrapped__(name)
    evaluate(family.model)
    with ThreadPoolExecutor(1) as other_thread:
        tokens = other_thread.submit(lambda: list(family.iterator(max_tokens=4))).result()
    assert tokens == list(family.iterator(max_tokens=4))


def test_wrapping_a_lazy_model_readies_it_for_any_thread(folder):
    model, processor = mlx_rep.compat.load(str(folder), lazy=True)
    vlm = mlx_rep.VLM(model, processor)
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(vlm.generate, "Hi", max_tokens=2).result().tokens
