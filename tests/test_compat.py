import inspect
import re
from pathlib import Path

import mlx.core as mx
import mlx_vlm
import numpy as np
import pytest
from mlx_vlm.generate import dispatch

import mlx_rep
from mlx_rep import MaskedRepetitionContext, compat
from mlx_rep.cli.arguments import parse
from tests import tiny
from tests.tiny import picture

pytestmark = pytest.mark.slow

COUNTS = "text", "token", "token_ids", "finish_reason", "prompt_tokens", "generation_tokens"


def shape(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", compat.__all__)
def test_the_signatures_are_those_of_mlx_vlm(name):
    assert shape(getattr(compat, name)) == shape(getattr(mlx_vlm, name))


def script(library, folder, count, **options):
    model, processor = library.load(str(folder))
    prompt = library.apply_chat_template(processor, model.config, "What is it?", num_images=count)
    given = model, processor, prompt, [picture(seed) for seed in range(count)]
    mx.random.seed(3)
    streamed = list(library.stream_generate(*given, max_tokens=12, **options))
    return [*streamed, library.generate(*given, max_tokens=12, **options)]


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, {}),
        (2, {"repetition_penalty": 1.3, "presence_penalty": 0.5, "frequency_penalty": 0.2}),
        (0, {"temperature": 0.9, "top_p": 0.9, "top_k": 50, "seed": 7}),
        (1, {"temperature": 0.9, "min_p": 0.02, "resize_shape": (20, 20)}),
        (1, {"logit_bias": {49279: 99}}),
        (1, {"logit_bias": {49189: 99}, "skip_special_tokens": True, "kv_bits": None}),
    ],
)
def test_a_script_gives_the_same_with_only_the_import_changed(folder, count, options):
    theirs, ours = (script(library, folder, count, **options) for library in (mlx_vlm, compat))
    assert [[getattr(r, n) for n in COUNTS] for r in ours] == [
        [getattr(r, n) for n in COUNTS] for r in theirs
    ]
    np.testing.assert_allclose(ours[-1].logprobs, theirs[-1].logprobs, atol=1e-3)


def test_a_runaway_ends_by_itself_and_says_so(vlm):
    model = tiny.scripted(vlm, "Note\n" + "The gate is shut.\n" * 900).model
    with pytest.warns(UserWarning, match="a loop of"):
        result = compat.generate(model, vlm.processor, "Hi", loop_horizon=600)
    assert (result.text, result.finish_reason) == ("Note\nThe gate is shut.\n", "stop")
    assert [doubt.kind for doubt in result.doubts] == ["loop"]


def test_our_settings_are_keywords_and_a_stop_string_may_split_a_token(vlm):
    model = tiny.scripted(vlm, "one two three").model
    assert compat.generate(model, vlm.processor, "Hi", stop="hree").text == "one two t"


@pytest.mark.parametrize("name", ["audio", "draft_model", "prompt_cache", "temprature", "system"])
def test_an_argument_that_cannot_be_honoured_is_named(vlm, name):
    with pytest.raises(ValueError, match=name):
        compat.generate(vlm.model, vlm.processor, "Hi", **{name: "x"})


def test_every_flag_of_mlx_vlm_is_taken_or_said_to_be_unsupported():
    sources = "".join(path.read_text() for path in Path(dispatch.__file__).parent.glob("*.py"))
    flags = set(re.findall(r'add_argument\(\s+"(--[\w-]+)"', sources))
    assert len(flags) > 70
    for flag in flags:
        try:
            parse([flag])
        except ValueError as error:
            assert "unrecognized" not in str(error)


def test_a_templated_prompt_is_not_wrapped_again(vlm):
    prompt = compat.apply_chat_template(vlm.processor, vlm.model.config, "Hi", num_images=1)
    with pytest.warns(UserWarning, match="already in the template"):
        result = vlm.generate(prompt, picture(), max_tokens=3)
    assert result == vlm.generate("Hi", picture(), max_tokens=3)


def test_the_models_own_marker_places_an_image(vlm):
    own, ours = (
        vlm.generate(f"A{m}B", picture(), max_tokens=3) for m in ("<image>", "<__media__>")
    )
    assert own == ours


def test_what_a_newcomer_may_write_gets_an_error_that_says_what_to(vlm):
    with pytest.raises(ValueError, match="write images="):
        vlm.generate("Hi", image=picture())


def test_from_inputs_keeps_a_mask_that_was_set_on_the_context():
    family, context = tiny.family("idefics3"), MaskedRepetitionContext(1.5, 8)
    context.prompt(family.ids, [token == 12 for token in family.ids])
    mask = family.iterator(logits_processors=[context]).prompt_mask
    assert mask == [token in (12, family.media) for token in family.ids]


def test_end_tokens_special_tokens_and_the_processors_keywords(vlm):
    model = tiny.scripted(vlm, "a<fake_token_around_image> b c")
    assert model.generate("Hi", eos_tokens=" c", skip_special_tokens=True).text == "a b"
    fewer, usual = (
        vlm.generate("Hi", picture(), max_tokens=0, **options).prompt_tokens
        for options in ({"processor_kwargs": {"image_seq_len": 2}}, {})
    )
    assert fewer < usual
    for idle in ({"processor_kwargs": {"nonsense": 1}}, {"enable_thinking": False}):
        with pytest.warns(UserWarning, match=next(iter(idle))):
            vlm.generate("Hi", picture(), max_tokens=0, **idle)


@pytest.mark.parametrize("pixels", [mx.zeros((13, 3, 448, 448)), [mx.zeros((3, 1540, 1100))]])
def test_a_size_that_the_processor_overrides_is_told_of(pixels):
    with pytest.warns(UserWarning, match="max_image_size=512"):
        mlx_rep.models.sizing.warn_if_unbounded({"pixel_values": pixels}, 1, 512)
