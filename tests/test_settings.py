import dataclasses
import pickle

import pytest

import mlx_rep
from mlx_rep import Settings


def test_a_given_field_overrides_a_preset_whichever_comes_first():
    expected = Settings("llama.cpp", top_k=5)
    assert (expected.top_k, expected.temperature, expected.exempt, expected.on_loop) == (
        5,
        0.8,
        ("media",),
        "off",
    )
    assert Settings("ocr", top_k=5).replace(preset="llama.cpp") == expected
    assert repr(expected) == "Settings(preset='llama.cpp', top_k=5)"


def test_settings_are_frozen_values():
    settings = Settings(stop=["a"], logit_bias='{"3": 1}')
    assert {pickle.loads(pickle.dumps(settings))} == {Settings(stop="a", logit_bias={3: 1.0})}
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.top_k = 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"top_p": 1.5}, r"top_p must be a number in \(0, 1\], not 1.5"),
        ({"max_tokens": True}, "max_tokens must be an integer"),
        ({"temperature": float("inf")}, "temperature"),
        ({"exempt": "media,words"}, "media, special, structure"),
        ({"stop": [""]}, "non-empty"),
        ({"logit_bias": "{"}, "logit_bias"),
        ({"preset": "best"}, "one of ocr"),
        ({"temprature": 1}, "try 'temperature'"),
        ({"min_tokens": 9, "max_tokens": 3}, "at most max_tokens"),
        ({"no_repeat_ngram_size": 9, "no_repeat_ngram_window": 3}, "at least no_repeat_ngram_size"),
    ],
)
def test_a_bad_value_names_the_setting_and_what_is_allowed(fields, message):
    with pytest.raises(ValueError, match=message):
        Settings(**fields)


def test_every_public_name_resolves():
    assert [getattr(mlx_rep, name).__name__ for name in mlx_rep.__all__] == mlx_rep.__all__


def test_settings_that_behave_differently_are_not_equal():
    assert Settings(repetition_penalty=1.1) != Settings()  # It stays on beside your own processors.
    assert Settings(temperature=0) != Settings()  # It gives hooks a sampler.
    assert Settings("ocr") == Settings(repetition_penalty=1, on_loop="rewind")
