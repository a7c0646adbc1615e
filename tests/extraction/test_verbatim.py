"""Whatever the logits, only a stretch of the text is written, and any stretch can be."""

import json
from functools import cache

import mlx.core as mx
import mlx_vlm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

import mlx_rep
from mlx_rep import Verbatim

WORDS = ["the", "then", "quay", "Quay", "1280", "12", "Việt", "café", "naïve", "港", "a"]
TEXT = 'Pay the "Harbour Office" 1,280.50 by May, or the\nboat stays.'


@cache
def tokenizer_of(kind, size):
    """Bytes as GPT-2 spells them, or pieces as SentencePiece does."""
    core = Tokenizer(models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet() if kind == "bytes" else []
    core.pre_tokenizer = (
        pre_tokenizers.ByteLevel(False) if kind == "bytes" else pre_tokenizers.Metaspace()
    )
    core.decoder = decoders.ByteLevel() if kind == "bytes" else decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + size,
        special_tokens=["<end>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    core.train_from_iterator([" ".join(WORDS * 2)], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")


tokenizers = st.builds(tokenizer_of, st.sampled_from(["bytes", "pieces"]), st.sampled_from([5, 60]))
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8)


def started(words, tokenizer):
    verbatim = Verbatim(" ".join(words), tokenizer)
    verbatim.prompt(mx.array([1]))
    return verbatim


@settings(max_examples=60)
@given(texts, tokenizers, st.integers(0, 999))
def test_what_is_written_is_a_stretch_of_whole_words(words, tokenizer, seed):
    verbatim, rng, tokens = started(words, tokenizer), np.random.default_rng(seed), []
    while tokens[-1:] != [tokenizer.eos_token_id]:
        logits = mx.array(rng.normal(size=(1, len(tokenizer))), mx.float32)
        tokens.append(int(verbatim.process(logits).argmax()))
        verbatim.did_sample(tokens[-1])
    assert f" {' '.join(tokenizer.decode(tokens[:-1]).split())} " in f" {' '.join(words)} "


@settings(max_examples=60)
@given(texts, tokenizers, st.data())
def test_every_stretch_of_whole_words_can_be_written(words, tokenizer, data):
    start = data.draw(st.integers(0, len(words) - 1))
    stretch = " ".join(words[start : data.draw(st.integers(start + 1, len(words)))])
    verbatim = started(words, tokenizer)
    for token in [*tokenizer.encode(stretch), tokenizer.eos_token_id]:
        assert verbatim.process(mx.zeros((1, len(tokenizer))))[0, token] == 0
        verbatim.did_sample(token)


@pytest.mark.parametrize("seed", range(3))
def test_it_holds_a_schemas_strings_but_for_those_that_are_free(vlm, seed):
    fields = {"who": {"type": "string"}, "kind": {"enum": ["bill"]}, "all": {"type": "array"}}
    fields["all"] |= {"items": {"type": "string"}, "minItems": 2, "maxItems": 2}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    result = vlm.generate(
        "Hi",
        json_schema=schema | {"additionalProperties": False},
        logits_processors=[Verbatim(TEXT, vlm.processor)],
        temperature=1,
        seed=seed,
    )
    data = json.loads(result.text)
    quotes = [" ".join(quote.split()) for quote in (data["who"], *data["all"])]
    assert all(quote and quote in " ".join(TEXT.split()) for quote in quotes)
    assert data["kind"] == "bill"


def test_it_works_in_mlx_vlms_own_loop(vlm):
    quoting = [Verbatim(TEXT, vlm.processor)]
    hooks = mlx_rep.hooks(vlm.model, vlm.processor, logits_processors=quoting)
    said = mlx_vlm.generate(vlm.model, vlm.processor, "Hi", max_tokens=60, **hooks).text
    assert said.split() and " ".join(said.split()) in " ".join(TEXT.split())
