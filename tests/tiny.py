"""Real mlx-vlm models, small and random, and a way to make one say a given text."""

import copy
import importlib
import json
import random
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import mlx.core as mx
import mlx.nn as nn
import numpy as np
from huggingface_hub import snapshot_download
from mlx.utils import tree_flatten, tree_map_with_path
from mlx_vlm.generate import generate_step
from mlx_vlm.models.base import LanguageModelOutput
from mlx_vlm.utils import update_module_configs
from PIL import Image

import mlx_rep
from mlx_rep import Sampler, Settings, TokenIterator
from mlx_rep.engine.answer import Answer
from mlx_rep.engine.sequence import Sequence
from mlx_rep.models.encoding import common_length, encode
from mlx_rep.models.preparing import from_arrays
from mlx_rep.models.runner import Runner
from mlx_rep.models.token_classes import TokenClasses

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"
SIGN = Path(__file__).parents[1] / "mlx_rep" / "cli" / "samples" / "sign.png"
FAMILIES = [
    "idefics3", "qwen2_vl", "mllama", "florence2", "llava_bunny", "lfm2_vl", "gemma3",
    "unlimited_ocr", "glm_ocr", "hunyuan_vl", "granite_docling", "granite4_vision",
    "qwen3_5", "gemma4", "ministral3",
]  # fmt: skip

TEXT = {
    "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2,
    "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "vocab_size": 96,
}  # fmt: skip
VISION = {
    "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2,
    "image_size": 16, "patch_size": 4,
}  # fmt: skip
QWEN_TEXT = TEXT | {"rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}}
GRANITE_TEXT = TEXT | {
    "embedding_multiplier": 2.0, "logits_scaling": 2.0, "residual_multiplier": 0.8,
    "attention_multiplier": 0.25, "tie_word_embeddings": False,
}  # fmt: skip
QWEN_VISION = {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}
SMALL_IDEFICS = {
    "model_type": "idefics3",
    "image_token_id": 49190,
    "vision_config": VISION | {"model_type": "idefics3", "image_size": 32, "patch_size": 8},
}
# No config makes these small, so their families are given text alone.
FIXED_TOWERS = {
    "unlimited_ocr": ["sam_model"],
    "deepseekocr": ["sam_model"],
    "gemma3n": ["vision_tower", "audio_tower"],
}
_KIN = {"qwen3_5_moe": "qwen3_5", "qwen3_vl_moe": "qwen3_vl", "gemma4_both_ways": "gemma4"}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
_OWN_TEXT = {
    "qwen3_5_moe": _EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen3_vl_moe": _EXPERTS | {"decoder_sparse_step": 1, "mlp_only_layers": []},
    "gemma4_both_ways": {"use_bidirectional_attention": "vision"},
}


def build(config):
    module = importlib.import_module(f"mlx_vlm.models.{config['model_type']}")
    config = json.loads(json.dumps(config))
    config.setdefault("text_config", {})
    parsed = module.ModelConfig.from_dict(config)
    parts = [part for part in ("text", "vision", "audio") if f"{part}_config" in config]
    mx.random.seed(0)
    model = module.Model(update_module_configs(parsed, module, config, parts))

    for tower in FIXED_TOWERS.get(config["model_type"], ()):
        setattr(model, tower, None)

    if config["model_type"] == "paddleocr_vl":  # Its projector's width is fixed.
        projector = model.visual.projector
        projector.linear_2 = nn.Linear(projector.linear_2.weight.shape[1], TEXT["hidden_size"])

    def liven(path, weight):
        """Open the gates, and make every layer matter to the next token."""
        if path.endswith("gate"):
            return mx.ones_like(weight)
        return mx.random.normal(weight.shape) * 0.25 if weight.ndim == 2 else weight

    model.update(tree_map_with_path(liven, model.parameters()))
    mx.eval(model.parameters())
    model.eval()
    return model


@dataclass
class Family:
    name: str
    model: object
    ids: list
    media: int
    inputs: dict

    def iterator(self, **options):
        return TokenIterator.from_inputs(self.model, self.ids, **self.inputs, **options)

    def answer(self, processors=(), sampler=None, drafter=None, **fields):
        """An answer for the engine, with no tokenizer."""
        settings, source = Settings(**fields), from_arrays(self.model, self.ids, self.inputs)
        sequence = Sequence(
            source.tokens, source.media, processors, sampler or Sampler(0), frozenset(), frozenset()
        )
        runner = Runner(self.model, settings, lambda: encode(self.model, source))
        return Answer(sequence, runner, drafter, settings.max_tokens)

    def theirs(self, **options):
        """The tokens of mlx-vlm's own loop."""
        inputs = dict(self.inputs)
        pixels = inputs.pop("pixel_values")
        steps = generate_step(
            mx.array([self.ids], mx.int32), self.model, pixels, None, **inputs, **options
        )
        return [token for token, _ in steps]


@cache
def family(name):
    def pixels(*shape):
        return mx.random.normal(shape, key=mx.random.key(1))

    media, count = 90, 4
    kin, name = name, _KIN.get(name, name)
    if name == "idefics3":
        config = {"text_config": TEXT | {"model_type": "llama"}, "image_token_id": media}
        config["vision_config"] = VISION | {"model_type": "idefics3"}
        inputs = {"pixel_values": pixels(1, 1, 3, 16, 16)}
    elif name == "qwen2_vl":
        config = QWEN_TEXT | {"vision_config": QWEN_VISION | {"patch_size": 4}}
        config |= {"image_token_id": media, "video_token_id": 91, "vision_start_token_id": 92}
        inputs = {"pixel_values": pixels(16, 96), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "qwen3_vl":
        text = QWEN_TEXT | {
            "model_type": "qwen3_vl_text",
            "head_dim": 16,
            "rope_theta": 1e4,
            "max_position_embeddings": 512,
        }
        vision = QWEN_VISION | {
            "model_type": name,
            "patch_size": 4,
            "intermediate_size": 32,
            "out_hidden_size": 32,
        }
        vision |= {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
        config = {"text_config": text, "vision_config": vision}
        config |= {"image_token_id": media, "video_token_id": 91, "vision_start_token_id": 92}
        inputs = {"pixel_values": pixels(16, 96), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "qwen3_5":
        rope = {"type": "default", "mrope_section": [2, 1, 1], "rope_theta": 1e4}
        text = TEXT | {"model_type": "qwen3_5_text", "head_dim": 16, "full_attention_interval": 2}
        text |= {"rope_parameters": rope | {"partial_rotary_factor": 0.5}}
        text |= {"linear_num_value_heads": 2, "linear_num_key_heads": 1, "linear_key_head_dim": 32}
        text |= {"linear_value_head_dim": 32, "linear_conv_kernel_dim": 4}
        text |= {"max_position_embeddings": 2048}
        vision = QWEN_VISION | {"model_type": name, "patch_size": 4, "intermediate_size": 32}
        vision |= {"out_hidden_size": 32, "num_position_embeddings": 16}
        config = {"text_config": text, "vision_config": vision | {"deepstack_visual_indexes": []}}
        config |= {"image_token_id": media, "video_token_id": 91, "vision_start_token_id": 92}
        inputs = {"pixel_values": pixels(16, 96), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "gemma4":
        text = TEXT | {"head_dim": 16, "global_head_dim": 16, "sliding_window": 16}
        text |= {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "sliding_window_pattern": 2}
        text |= {"vocab_size_per_layer_input": 96, "hidden_size_per_layer_input": 8}
        text |= {"tie_word_embeddings": True, "final_logit_softcapping": None}
        vision = VISION | {"num_key_value_heads": 2, "head_dim": 8, "pooling_kernel_size": 2}
        vision |= {"default_output_length": 4, "position_embedding_size": 16}
        config = {"text_config": text, "vision_config": vision, "image_token_id": media}
        inputs = {"pixel_values": pixels(1, 3, 16, 16)}
    elif name == "mllama":
        media, count = 96, 1
        text = TEXT | {"num_hidden_layers": 3, "cross_attention_layers": [1]}
        vision = VISION | {
            "num_global_layers": 1,
            "vision_output_dim": 32,
            "intermediate_layers_indices": [0],
        }
        config = {"text_config": text, "vision_config": vision, "image_token_index": media}
        inputs = {
            "pixel_values": pixels(1, 1, 4, 3, 16, 16),
            "aspect_ratio_ids": mx.array([[6]]),
            "aspect_ratio_mask": mx.ones((1, 1, 4), mx.int32),
        }
    elif name == "florence2":
        media = 96
        text = {"d_model": 32, "vocab_size": 96, "eos_token_id": None}
        for side in ("encoder", "decoder"):
            text |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 32}
        vision = {
            "depths": [1] * 4,
            "dim_embed": [8] * 4,
            "num_heads": [1] * 4,
            "num_groups": [1] * 4,
        }
        config = {"text_config": text, "vision_config": vision | {"window_size": 2}}
        config |= {"image_token_id": media, "image_token_index": media}
        inputs = {"pixel_values": pixels(1, 3, 64, 64)}
    elif name == "llava_bunny":
        media, count = -200, 1
        config = TEXT | {"auto_map": {}, "mm_hidden_size": 16, "tie_word_embeddings": False}
        config["vision_config"] = VISION | {"model_type": "siglip_vision_model", "image_size": 108}
        inputs = {"pixel_values": pixels(1, 3, 108, 108)}
    elif name == "lfm2_vl":
        text = TEXT | {
            "layer_types": ["conv", "full_attention"],
            "block_dim": 32,
            "block_multiple_of": 8,
        }
        text |= {"conv_dim": 32, "conv_dim_out": 32, "eos_token_id": None}
        config = {"text_config": text, "vision_config": VISION | {"num_patches": 16}}
        config |= {"image_token_id": media, "projector_hidden_size": 16, "eos_token_id": None}
        inputs = {
            "pixel_values": pixels(1, 16, 48),
            "spatial_shapes": mx.array([[4, 4]]),
            "pixel_attention_mask": mx.ones((1, 16), mx.int32),
        }
    elif name == "unlimited_ocr":
        text = TEXT | {"first_k_dense_replace": 2, "sliding_window_size": 12, "v_head_dim": 16}
        config = {"text_config": text, "vision_config": VISION | {"model_type": "vision"}}
        config |= {"projector_config": {"input_dim": 16, "n_embed": 32}, "eos_token_id": []}
        config |= {"image_token_index": media}
        inputs = {"pixel_values": None}
    elif name == "glm_ocr":
        rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 10000}
        text = TEXT | {"head_dim": 16, "rope_parameters": rope, "eos_token_id": []}
        vision = VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
        config = {"text_config": text, "vision_config": vision, "image_token_id": media}
        config |= {"video_token_id": 91, "image_start_token_id": 92}
        inputs = {"pixel_values": pixels(16, 96), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "hunyuan_vl":
        count = 8
        rope = {"type": "xdrope", "alpha": 1000.0, "xdrope_section": [2, 2, 2, 2]}
        text = TEXT | {"head_dim": 16, "attention_head_dim": 16, "rope_scaling": rope}
        text |= {"tie_word_embeddings": False}
        vision = VISION | {"out_hidden_size": 32, "max_image_size": 32}
        config = {"text_config": text, "vision_config": vision, "image_token_id": media}
        inputs = {"pixel_values": pixels(16, 48), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "granite_docling":
        vision = VISION | {"out_hidden_size": 32, "scale_factor": 2, "use_fine_route": False}
        vision |= {"deepstack_visual_indexes": [0]}
        config = {"text_config": GRANITE_TEXT, "vision_config": vision, "image_token_id": media}
        inputs = {"pixel_values": pixels(1, 1, 3, 16, 16)}
    elif name == "granite4_vision":
        config = {"text_config": GRANITE_TEXT, "vision_config": VISION | {"hidden_size": 64}}
        config |= {"image_token_index": media, "deepstack_layer_map": [[-1, 0]]}
        config |= {"downsample_rate": "2/4", "use_spatial_sampling": False}
        inputs = {"pixel_values": pixels(1, 1, 3, 16, 16)}
    elif name == "paddleocr_vl":
        rope = {"type": "default", "mrope_section": [2, 3, 3]}
        config = TEXT | {"head_dim": 16, "rope_scaling": rope, "use_bias": False}
        config |= {"vision_config": VISION | {"model_type": name}, "eos_token_id": []}
        config |= {"image_token_id": media, "video_token_id": 91, "vision_start_token_id": 92}
        inputs = {"pixel_values": pixels(1, 16, 3, 4, 4), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name == "dots_ocr":
        vision = VISION | {"embed_dim": 16, "hidden_size": 32}
        config = TEXT | {"vision_config": vision, "image_token_id": media, "video_token_id": 91}
        inputs = {"pixel_values": pixels(16, 48), "image_grid_thw": mx.array([[1, 4, 4]])}
    elif name in ("mistral3", "ministral3"):
        text = TEXT | {"model_type": "mistral", "head_dim": 16, "rope_theta": 1e4}
        if name == "ministral3":
            rope = {"rope_type": "default", "rope_theta": 1e4, "llama_4_scaling_beta": 2.0}
            text |= {"model_type": name, "sliding_window": 16}
            text |= {"rope_parameters": rope | {"original_max_position_embeddings": 28}}
            text |= {"layer_types": ["full_attention", "sliding_attention"]}
        vision = VISION | {"model_type": "pixtral", "head_dim": 8}
        config = {"text_config": text, "vision_config": vision, "image_token_index": media}
        inputs = {"pixel_values": pixels(1, 3, 16, 16), "image_sizes": mx.array([[16, 16]])}
    elif name == "deepseekocr":
        text = TEXT | {"first_k_dense_replace": 1, "v_head_dim": 16, "moe_intermediate_size": 16}
        text |= {"n_routed_experts": 4, "num_experts_per_tok": 2}
        config = {"text_config": text, "vision_config": VISION | {"model_type": "vision"}}
        config |= {"projector_config": {"input_dim": 16, "n_embed": 32}, "eos_token_id": []}
        config |= {"image_token_index": media}
        inputs = {"pixel_values": None}
    elif name == "gemma3n":
        text = TEXT | {"model_type": "gemma3n_text", "head_dim": 16, "laurel_rank": 4}
        text |= {"intermediate_size": [64, 64], "activation_sparsity_pattern": [0.0, 0.0]}
        text |= {"vocab_size_per_layer_input": 96, "hidden_size_per_layer_input": 8}
        text |= {"layer_types": ["sliding_attention", "full_attention"]}
        config = {"text_config": text, "vision_config": {}, "audio_config": {}}
        inputs = {"pixel_values": None}
    else:
        text = TEXT | {"model_type": "gemma3_text", "head_dim": 16, "mm_tokens_per_image": 4}
        text |= {"sliding_window": 16, "sliding_window_pattern": 2, "query_pre_attn_scalar": 16}
        config = {"text_config": text, "image_token_index": media, "hidden_size": 32}
        config["vision_config"] = VISION | {"model_type": "siglip_vision_model"}
        inputs = {"pixel_values": pixels(1, 3, 16, 16)}
    if kin != name:
        config["text_config"] |= _OWN_TEXT[kin]
        config["vision_config"] |= {"model_type": kin} if "moe" in kin else {}
        name = kin if "moe" in kin else name
    mx.eval(inputs)
    ids = [
        5,
        92 if name.startswith(("qwen", "glm", "paddle")) else 7,
        *[media] * count,
        11,
        12,
        13,
        11,
    ]
    model = build(config | {"model_type": name.replace("ministral", "mistral")})
    if name == "llava_bunny":
        model.config.model_type = "llava-qwen2"  # As its checkpoints say.
    return Family(name, model, ids, media, inputs)


def save_checkpoint(folder, tied=False, **text):
    source = snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "*.jinja"])
    for file in Path(source).iterdir():
        if file.suffix in (".json", ".txt", ".jinja"):
            shutil.copyfile(file, folder / file.name)

    def edit(name, changes):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))

    edit(
        "preprocessor_config.json",
        {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}},
    )
    edit("processor_config.json", {"image_seq_len": 4})
    text = (
        TEXT | {"model_type": "llama", "vocab_size": 49280, "max_position_embeddings": 4096} | text
    )
    config = SMALL_IDEFICS | {"tie_word_embeddings": tied, "text_config": text}
    (folder / "config.json").write_text(json.dumps(config))
    weights = dict(tree_flatten(build(config).parameters()))
    if tied:
        del weights["language_model.lm_head.weight"]
    mx.save_safetensors(str(folder / "model.safetensors"), weights)
    return folder


def classes(vlm):
    return TokenClasses(vlm.model, vlm.processor)


def picture(seed=0, size=(48, 40)):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return Image.fromarray(pixels)


def clip(path, seed=0):
    """Four seconds."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 4, (32, 32))
    for frame in range(16):
        writer.write(np.asarray(picture(100 * seed + frame, (32, 32))))
    writer.release()
    return path


class Script:
    """A logit processor that steers a model along the first of some texts that is still open.

    Off every script, it picks the end token.
    """

    def __init__(self, vlm, *texts):
        self.end = vlm.processor.tokenizer.eos_token_id
        encode = vlm.processor.tokenizer.encode
        self.scripts = [
            encode(t, add_special_tokens=False) if isinstance(t, str) else t for t in texts
        ]

    def prompt(self, tokens, mask=None):
        self.said = []

    def process(self, logits):
        scores, at = np.full(logits.shape[-1], -100, np.float32), len(self.said)
        scores[self.end] = 0
        for rank, script in reversed(list(enumerate(self.scripts))):
            if script[:at] == self.said:
                scores[script[at] if at < len(script) else self.end] = 50 - rank
        return mx.array(scores).reshape(logits.shape)

    def did_sample(self, token, is_masked=None):
        self.said = [*self.said, int(token)]

    def clone(self):
        return copy.copy(self)


class Recorder:
    """A plain hook that notes the history and the logits of each call."""

    def __init__(self):
        self.calls = []

    def __call__(self, tokens, logits):
        self.calls.append((tokens.tolist(), np.array(logits.astype(mx.float32))))
        return logits


class Scripted:
    """A real language model that is made to say a text: its logits follow the cache's position.

    Once it has been fed a token that is off every script, it prefers the end token.
    """

    def __init__(self, vlm, *texts):
        self.vlm = copy.copy(vlm)
        self.vlm.model = copy.copy(vlm.model)
        self.vlm.model.model_path = None
        self.vlm.model.config = copy.deepcopy(vlm.model.config)
        self.vlm.model.config.text_config.max_position_embeddings = 10**6
        self.language, self.end = vlm.model.language_model, vlm.processor.tokenizer.eos_token_id
        self.vlm.model.language_model = self
        self.scripts, self.fed, self.start = list(map(classes(vlm).encode, texts)), [], 0

    def __getattr__(self, name):
        return getattr(self.language, name)

    def __call__(self, inputs, cache, inputs_embeds=None, **options):
        at = cache[0].offset
        self.language(inputs, cache=cache, inputs_embeds=inputs_embeds, **options)
        if inputs_embeds is not None:
            self.start = cache[0].offset
        new = [] if inputs_embeds is not None else inputs[0].tolist()
        self.fed[max(at - self.start, 0) :] = new
        counts = range(len(self.fed) - max(len(new), 1) + 1, len(self.fed) + 1)
        logits = np.full((len(counts), self.language.vocab_size), -20, np.float32)
        logits[:, self.end] = 0
        for rank, script in reversed(list(enumerate(self.scripts))):
            good = common_length(self.fed, script)
            for row, count in enumerate(counts):
                if count <= good and count < len(script):
                    logits[row, script[count]] = 50 - 10 * rank
        return LanguageModelOutput(logits=mx.array(logits)[None])


def scripted(vlm, *texts):
    """It follows the first of these texts that is still open."""
    return Scripted(vlm, *texts).vlm


class InTurn(Scripted):
    """Gives each new prompt the next of some answers, and after the last that one again."""

    def __init__(self, vlm, *answers):
        super().__init__(vlm, *answers)
        self.waiting, self.prompts = self.scripts, []

    def __call__(self, inputs, cache, inputs_embeds=None, **options):
        if not cache[0].offset:
            self.scripts = [self.waiting[min(len(self.prompts), len(self.waiting) - 1)]]
            self.prompts.append(inputs[0].tolist())
        return super().__call__(inputs, cache, inputs_embeds, **options)


def with_token(folder, token):
    """The tiny model, with one more added token, by which a dialect is recognised."""
    vlm = mlx_rep.load(folder)
    vlm.processor.tokenizer = copy.deepcopy(vlm.processor.tokenizer)
    vlm.processor.tokenizer.add_tokens([token], special_tokens=True)
    text = TEXT | {"model_type": "llama", "vocab_size": 49281}
    vlm.model.language_model = build({**SMALL_IDEFICS, "text_config": text}).language_model
    vlm.model.config.text_config.vocab_size = 49281
    return vlm


def say(vlm, *texts, **fields):
    """Stream a scripted answer, check the stream's promises, and return the result."""
    chunks = list(vlm.stream("Hi", logits_processors=[Script(vlm, *texts)], **fields))
    result = chunks[-1].result
    assert "".join(chunk.text for chunk in chunks) == result.text
    assert not any("\ufffd" in chunk.text for chunk in chunks)
    return result


class Oracle:
    """A drafter that knows the answer, and spoils each guess with some chance."""

    accuracy = 0.0

    def __init__(self, truth, wrong, seed):
        self.truth, self.wrong, self.rng, self.count = truth, wrong, random.Random(seed), 0

    def learn(self, token):
        self.count += 1

    def go_back(self, keep):
        self.count = keep

    def draft(self, most, price, after=None):
        start = self.count + (after is not None)
        guesses = self.truth[start : start + self.rng.randint(0, min(most, 6))]
        return [(t + 1) % 90 if self.rng.random() < self.wrong else t for t in guesses]
