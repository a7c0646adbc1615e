import json
import os
import subprocess
import sys

import mlx.core as mx
import mlx.nn as nn
import pytest
from mlx.utils import tree_flatten
from mlx_vlm.trainer.peft.utils import get_peft_model
from transformers import AutoConfig, AutoTokenizer

import mlx_rep
from mlx_rep import Settings
from mlx_rep.engine.guarded import ask
from mlx_rep.engine.request import Request
from mlx_rep.models import backend
from mlx_rep.models.model import Model
from tests import tiny


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.slow
@pytest.mark.parametrize("quantised", [False, True])
def test_tied_weights_load_with_no_change_to_the_folder(tmp_path, quantised):
    vlm = mlx_rep.load(tiny.save_checkpoint(tmp_path, tied=True))
    if quantised:
        nn.quantize(vlm.model.language_model, 32, 8)
        weights = {k: v for k, v in tree_flatten(vlm.model.parameters()) if "lm_head" not in k}
        mx.save_safetensors(str(tmp_path / "model.safetensors"), weights)
        edit_config(tmp_path, quantization={"group_size": 32, "bits": 8})
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    vlm = mlx_rep.load(tmp_path)
    language, state = vlm.model.language_model, mx.ones((1, 32))
    assert mx.array_equal(language.lm_head(state), language.embed_tokens.as_linear(state))
    assert len(vlm.generate("Hi", tiny.picture(), max_tokens=2).tokens) == 2
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_a_missing_head_that_is_not_tied_is_an_error(tmp_path):
    edit_config(tiny.save_checkpoint(tmp_path, tied=True), tie_word_embeddings=False)
    with pytest.raises(ValueError, match="lm_head"):
        mlx_rep.load(tmp_path)


@pytest.mark.slow
def test_an_adapter_changes_the_answer(folder, vlm, tmp_path):
    model = get_peft_model(mlx_rep.load(folder).model, ["q_proj", "v_proj"], rank=2, verbose=False)
    weights = {k: mx.random.normal(v.shape) for k, v in tree_flatten(model.trainable_parameters())}
    mx.save_safetensors(str(tmp_path / "adapters.safetensors"), weights)
    (tmp_path / "adapter_config.json").write_text(json.dumps(model.config.lora))
    adapted = mlx_rep.load(folder, adapter_path=tmp_path)
    assert adapted.generate("Hi", max_tokens=5).tokens != vlm.generate("Hi", max_tokens=5).tokens


def test_dtype_and_cache_options_take_effect(tmp_path):
    vlm = mlx_rep.load(tiny.save_checkpoint(tmp_path, hidden_size=128), dtype="bfloat16")
    assert vlm.model.language_model.norm.weight.dtype == mx.bfloat16
    for fields, attribute in [({"kv_bits": 8}, "bits"), ({"max_kv_size": 8}, "max_size")]:
        iterator = mlx_rep.TokenIterator(vlm, "Hi", tiny.picture(), max_tokens=4, **fields)
        assert len(list(iterator)) == 4
        answer = ask(Request(Model(vlm.model, vlm.processor), Settings(**fields)), "Hi", ())
        answer.catch_up()
        assert getattr(answer.runner.cache.layers[0], attribute) == 8


def test_a_dtype_spares_the_weights_that_the_model_names(folder, vlm, monkeypatch):
    spare_norms = staticmethod(lambda path: "norm" not in path)
    monkeypatch.setattr(type(vlm.model), "cast_predicate", spare_norms, raising=False)
    language = mlx_rep.load(folder, dtype="bfloat16").model.language_model
    assert (language.norm.weight.dtype, language.lm_head.weight.dtype) == (mx.float32, mx.bfloat16)


def test_remote_code_runs_only_when_trusted(tmp_path):
    ran = tmp_path / "ran"
    (tiny.save_checkpoint(tmp_path) / "own.py").write_text(
        f"open({str(ran)!r}, 'w').close()\nfrom mlx_vlm.models.idefics3 import *\n"
    )
    edit_config(tmp_path, model_file="own.py", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(ValueError, match="trust-remote-code"):
        mlx_rep.load(tmp_path)
    with pytest.raises(ValueError, match="trust-remote-code"), backend.no_remote_code():
        AutoConfig.from_pretrained(tmp_path, trust_remote_code=True)  # As some processors do.
    assert not ran.exists()
    edit_config(tmp_path, auto_map={})
    mlx_rep.load(tmp_path, trust_remote_code=True)
    assert ran.exists()


def test_options_that_cannot_apply_are_errors(folder):
    with pytest.raises(ValueError, match="revision"):
        mlx_rep.load(folder, revision="main")
    with pytest.raises(ValueError, match="dtype"):
        mlx_rep.load(folder, dtype="int8")
    with pytest.raises(ValueError, match="neither a folder nor a hub name"):
        mlx_rep.load("./no/such/folder")


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac is left alone")
@pytest.mark.parametrize(
    ("first", "choice", "loaded", "warnings"),
    [("sys", "", True, 0), ("sys", "off", False, 0), ("mlx.core", "", False, 1)],
)
def test_openblas_is_loaded_or_its_absence_is_said_once(first, choice, loaded, warnings):
    code = (
        f"import {first}, ctypes; from mlx_rep import _blas; _blas.warn_if_missed();"
        "_blas.warn_if_missed(); print(hasattr(ctypes.CDLL(None), 'openblas_get_config'))"
    )
    done = subprocess.run(
        [sys.executable, "-Walways", "-c", code],
        env=os.environ | {"MLX_REP_BLAS": choice},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr.count("import mlx_rep before")) == (f"{loaded}\n", warnings)


def test_deepseek_ocrs_tokenizer_keeps_its_spaces(folder, tmp_path):
    """Its files name Llama's tokenizer, though it works on bytes as the tiny model's does."""
    (tmp_path / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizerFast"}')
    (tmp_path / "config.json").write_text('{"model_type": "deepseekocr"}')
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer.decode(tokenizer.encode("the tide is high")) == "the tide is high"
