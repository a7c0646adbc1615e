"""Families at their published sizes. MLX is lazy, so no weight is ever made."""

import dataclasses
import importlib

import mlx.core as mx
import pytest
from mlx.utils import tree_flatten

from mlx_rep import Settings
from mlx_rep.models import backend, families
from mlx_rep.models.cache import Cache, new_layers
from mlx_rep.models.origin import summary
from tests import tiny


def text(width, layers, heads, kv_heads, inner, vocabulary, **more):
    return {
        "hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads,
        "num_key_value_heads": kv_heads, "intermediate_size": inner, "vocab_size": vocabulary,
        "rms_norm_eps": 1e-6, "max_position_embeddings": 32768, **more,
    }  # fmt: skip


MROPE = {"rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]}, "rope_theta": 1e6}
EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
LINEAR = {
    "head_dim": 256, "linear_num_value_heads": 32, "linear_num_key_heads": 16,
    "linear_key_head_dim": 128, "linear_value_head_dim": 128, "linear_conv_kernel_dim": 4,
}  # fmt: skip
SPARSE = EXPERTS | {"decoder_sparse_step": 1, "mlp_only_layers": [], "head_dim": 128}
# Where nothing is given, mlx-vlm's config class has a published size.
SIZES = {
    "idefics3": text(576, 30, 9, 3, 1536, 100352, model_type="llama"),
    "qwen2_vl": text(3584, 28, 28, 4, 18944, 152064, **MROPE),
    "qwen3_vl": text(2560, 36, 32, 8, 9728, 151936, head_dim=128, **MROPE),
    "qwen3_vl_moe": text(2048, 48, 32, 4, 6144, 151936, **SPARSE, **MROPE),
    "qwen3_5": text(2560, 32, 16, 4, 9216, 248320, **LINEAR),
    "qwen3_5_moe": text(
        2048, 40, 16, 2, 512, 248320, shared_expert_intermediate_size=512, **LINEAR, **EXPERTS
    ),
    "mistral3": text(1024, 28, 16, 8, 3072, 151936, model_type="qwen3", head_dim=128)
    | {"rope_theta": 1e6},
    "dots_ocr": text(1536, 28, 12, 2, 8960, 151936),
    "gemma4": {},
    "gemma4_unified": {},
    "deepseekocr": {},
    "unlimited_ocr": {},
    "glm_ocr": {},
    "paddleocr_vl": {"head_dim": 128},
}


def published(name):
    """The family's language model has its true size. Its vision tower holds no cache."""
    module = importlib.import_module(f"mlx_vlm.models.{name}")
    if name == "gemma4_unified":
        return module.Model(module.ModelConfig())
    config = tiny.family(name).model.config
    own = module.TextConfig.from_dict({"model_type": config.text_config.model_type} | SIZES[name])
    return module.Model(dataclasses.replace(config, text_config=own))


def filled(model, length):
    """A cache of so many tokens. Only the first goes through the model, which gives the shapes."""
    language = model.language_model
    cache = Cache(lambda: new_layers(model, Settings()))
    has_positions = hasattr(language, "_position_ids")
    more = {"position_ids": mx.zeros((3, 1, 1), mx.int32)} if has_positions else {}
    language(mx.zeros((1, 1), mx.int32), cache=cache.layers, **more)
    for layer in (layer for layer in cache.layers if getattr(layer, "offset", 0)):
        keys, values = (mx.repeat(own[:, :, :1], length, axis=2) for own in layer.state[:2])
        for own in (slice(2, None), slice(1)):  # A ring is cut to its size by the next token.
            layer.update_and_fetch(keys[:, :, own], values[:, :, own])
    return cache


@pytest.mark.parametrize("name", SIZES)
def test_weights_can_be_summed_up_and_a_rows_memory_is_reckoned_rightly(name):
    model = published(name)
    weights = dict(tree_flatten(model.parameters())).values()
    largest = max(weights, key=lambda weight: weight.size)
    assert [part.shape for part in summary(largest)] == [(), (8,)]
    true = backend.cache_nbytes(filled(model, 2000).state)
    assert 0.5 < filled(model, 20).footprint().at(2000) / true < 2


def test_a_weight_is_summed_up_the_same_in_any_slabs(monkeypatch):
    weight = mx.random.normal((50, 7), key=mx.random.key(0))
    whole = [part.tolist() for part in summary(weight)]
    monkeypatch.setattr("mlx_rep.models.origin._SLAB", 20)
    assert [part.tolist() for part in summary(weight)] == whole


def test_a_family_is_known_by_its_code_whatever_its_checkpoint_calls_it(monkeypatch):
    model = tiny.family("deepseekocr").model
    monkeypatch.setattr(model.config, "model_type", "deepseek_vl_v2")
    assert families.can_batch(model)
