import warnings

import mlx.core as mx
import mlx_lm
import mlx_vlm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlx_lm.generate import BatchGenerator as LmBatchGenerator
from mlx_lm.models import llama
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.utils import load_tokenizer
from mlx_vlm.generate import BatchGenerator, PromptCacheState, generate_step
from mlx_vlm.sample_utils import make_logits_processors

import mlx_rep as r
from tests import reference, tiny
from tests.tiny import Recorder, picture

# A reward for repeating shows on a random model, which seldom repeats by itself.
FIELDS = {
    "repetition_penalty": 1.3,
    "presence_penalty": -6.0,
    "frequency_penalty": 2.0,
    "repetition_context_size": 24,
}
QUESTIONS = ["Name 3 red things, please.", "Where is the old dog now?"]
LENGTH = 10


@pytest.fixture(scope="module")
def lm(folder):
    def model(seed):
        mx.random.seed(seed)
        made = llama.Model(
            llama.ModelArgs(
                model_type="llama", **tiny.TEXT | {"vocab_size": 49280}, tie_word_embeddings=False
            )
        )
        mx.eval(made.parameters())
        return made

    return model(0), load_tokenizer(folder), model(1)


def plain(vlm, prefix=()):
    exempt = tiny.classes(vlm).media | tiny.classes(vlm).special | tiny.classes(vlm).structure

    def hook(tokens, logits):
        history = [*prefix, *tokens.tolist()]
        row = reference.penalise(
            np.array(logits).ravel(), history, [t in exempt for t in history], 24, 1.3, -6, 2, True
        )
        return mx.array(row).reshape(logits.shape)

    hook.clone = lambda: hook
    return {"logits_processors": [hook]}


def templated(vlm, question, images=1):
    return mlx_vlm.apply_chat_template(vlm.processor, vlm.model.config, question, num_images=images)


def vlm_generate(vlm, question=QUESTIONS[0], **hooks):
    return mlx_vlm.generate(
        vlm.model, vlm.processor, templated(vlm, question), [picture()], max_tokens=LENGTH, **hooks
    ).text


def vlm_stream(vlm, **hooks):
    stream = mlx_vlm.stream_generate(
        vlm.model,
        vlm.processor,
        templated(vlm, QUESTIONS[0]),
        [picture()],
        max_tokens=LENGTH,
        **hooks,
    )
    return [response.token for response in stream]


def vlm_step(vlm, **hooks):
    ids = mx.array([tiny.classes(vlm).encode(QUESTIONS[0])])
    return [
        token for token, _ in generate_step(ids, vlm.model, None, None, max_tokens=LENGTH, **hooks)
    ]


def vlm_batch(vlm, questions=QUESTIONS, **hooks):
    images = [picture()] * len(questions)
    return mlx_vlm.batch_generate(
        vlm.model, vlm.processor, images=images, prompts=questions, max_tokens=LENGTH, **hooks
    ).texts


def vlm_batch_generator(vlm, questions=QUESTIONS, **hooks):
    generator = BatchGenerator(vlm.model.language_model, vlm.processor, max_tokens=LENGTH, **hooks)
    prompts = [tiny.classes(vlm).encode(question) for question in questions]
    embedded = [
        {"inputs_embeds": vlm.model.language_model.embed_tokens(mx.array([p]))} for p in prompts
    ]
    rows = {uid: [] for uid in generator.insert(prompts, prompt_kwargs=embedded)}
    while generator.has_work:
        for response in generator.next()[1]:
            rows[response.uid].append(response.token)
    generator.close()
    return list(rows.values())


def lm_generate(lm, **hooks):
    return mlx_lm.generate(lm[0], lm[1], QUESTIONS[0], max_tokens=LENGTH, **hooks)


def lm_stream(lm, prompt=QUESTIONS[0], **hooks):
    return [
        r.token for r in mlx_lm.stream_generate(lm[0], lm[1], prompt, max_tokens=LENGTH, **hooks)
    ]


def lm_batch(lm, questions=QUESTIONS, **hooks):
    prompts = [lm[1].encode(question) for question in questions]
    return mlx_lm.batch_generate(lm[0], lm[1], prompts, max_tokens=LENGTH, **hooks).texts


def lm_batch_generator(lm, questions=QUESTIONS, **hooks):
    generator = LmBatchGenerator(lm[0], max_tokens=LENGTH, **hooks)
    rows = {uid: [] for uid in generator.insert([lm[1].encode(question) for question in questions])}
    while responses := generator.next_generated():
        for response in responses:
            rows[response.uid].append(response.token)
    generator.close()
    return list(rows.values())


def hooks_for(path, vlm, lm):
    if path.__name__.startswith("lm"):
        return lm, r.hooks(lm[0], lm[1], **FIELDS)
    return vlm, r.hooks(vlm.model, vlm.processor, **FIELDS)


BATCHES = [vlm_batch, vlm_batch_generator, lm_batch, lm_batch_generator]


@pytest.mark.parametrize(
    "path", [vlm_generate, vlm_stream, vlm_step, lm_generate, lm_stream, *BATCHES]
)
def test_hooks_change_the_tokens_as_a_plain_reference_does(path, vlm, lm):
    target, hooks = hooks_for(path, vlm, lm)
    assert path(target, **hooks) == path(target, **plain(vlm)) != path(target)


@pytest.mark.parametrize("path", BATCHES)
def test_each_row_of_a_batch_gets_what_it_gets_alone(path, vlm, lm):
    target, hooks = hooks_for(path, vlm, lm)
    assert path(target, **hooks) == [path(target, [q], **hooks)[0] for q in QUESTIONS]


def test_speculative_decoding_equals_the_ordinary_run(vlm, lm):
    hooks = r.hooks(lm[0], lm[1], prompt=lm[1].encode(QUESTIONS[0]), **FIELDS)
    drafted = lm_stream(lm, draft_model=lm[2], num_draft_tokens=3, **hooks)
    assert drafted == lm_stream(lm, **plain(vlm)) != lm_stream(lm, draft_model=lm[2])


def test_mlx_lms_prompt_cache_equals_the_uncached_run(vlm, lm):
    ids, cache = lm[1].encode(QUESTIONS[0]), make_prompt_cache(lm[0])
    lm[0](mx.array([ids[:-2]]), cache=cache)
    hooks = r.hooks(lm[0], lm[1], prompt=ids, **FIELDS)
    assert lm_stream(lm, ids[-2:], prompt_cache=cache, **hooks) == lm_stream(lm, **plain(vlm))


def test_mlx_vlms_prompt_cache_equals_the_uncached_run(vlm):
    state, seen, longer = PromptCacheState(), Recorder(), QUESTIONS[0] + " Now."
    vlm_generate(vlm, prompt_cache_state=state)
    ids = r.TokenIterator(vlm, longer, picture()).prompt_tokens
    (hook,) = r.hooks(vlm.model, vlm.processor, prompt=ids, **FIELDS)["logits_processors"]
    cached = vlm_generate(vlm, longer, prompt_cache_state=state, logits_processors=[seen, hook])
    assert len(seen.calls[0][0]) < len(ids)
    assert cached == vlm_generate(vlm, longer, **plain(vlm))


@pytest.mark.slow
def test_their_loop_with_our_hooks_equals_our_iterator(family, vlm):
    hooks = r.hooks(
        family.model, vlm.processor, repetition_penalty=3, exempt="media", repetition_context_size=8
    )
    media = family.iterator().media_token_ids
    context = r.MaskedRepetitionContext(3, 8, masked_token_ids=media, skip_masked=True)
    ours = list(family.iterator(logits_processors=[context], max_tokens=30))
    assert family.theirs(max_tokens=30, **hooks) == ours != family.theirs(max_tokens=30)


def test_settings_mean_the_same_in_hooks_and_in_our_loop(vlm):
    fields = FIELDS | {
        "dry_multiplier": 3,
        "no_repeat_ngram_size": 3,
        "penalize_prompt": False,
        "min_tokens": 4,
        "temperature": 1,
        "top_k": 3,
        "seed": 0,
    }
    ours = r.TokenIterator(vlm, QUESTIONS[0], picture(), max_tokens=LENGTH, **fields)
    hooks = r.hooks(vlm.model, vlm.processor, prompt=ours.prompt_tokens, **fields)
    assert vlm_stream(vlm, **hooks)[:LENGTH] == list(ours)


class Counting:
    """A user's own processor: adds 1 for each sampled token, and 10 for each of the prompt's."""

    def prompt(self, tokens, mask=None):
        self.count = 10 * len(tokens)

    def process(self, logits):
        return logits + self.count

    def did_sample(self, token, is_masked=None):
        self.count += 1

    def clone(self):
        return Counting()


@given(st.lists(st.lists(st.integers(0, 5), max_size=9), max_size=5))
def test_a_shared_hook_depends_on_its_tokens_alone(histories):
    hook = r.as_logits_processor(r.Chain(r.RepetitionContext(2, 4), Counting()))
    for history in histories:
        expected = reference.penalise([1] * 6, history, [False] * 9, 4, 2) + 10 * len(history)
        np.testing.assert_allclose(hook(mx.array(history, mx.int64), mx.ones((1, 6)))[0], expected)


@pytest.mark.parametrize(
    ("tokens", "generated"),
    [([7, 1, 2, 1, 2, 9], 1), ([1, 2, 1, 2], 0), ([1, 2, 9], 1), ([2, 2, 2], 2)],
)
def test_the_prompt_is_joined_at_the_longest_overlap(tokens, generated):
    hook = r.as_logits_processor(Counting(), prompt=[7, 1, 2, 1, 2]).clone()
    assert hook(mx.array(tokens), mx.zeros(1)).item() == 50 + generated


def test_a_sampler_is_returned_only_when_asked_for(vlm):
    assert set(r.hooks(vlm.model, vlm.processor)) == {"logits_processors"}
    assert set(r.hooks(vlm.model, vlm.processor, preset="llama.cpp", max_tokens=3)) == {
        "logits_processors",
        "sampler",
        "max_tokens",
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"stop": "x"},
        {"on_loop": "rewind"},
        {"preset": "ocr"},
        {"image_position": "after"},
        {"ban_strings": "x"},
        {"trace": True},
    ],
)
def test_what_hooks_cannot_honour_is_an_error(vlm, fields):
    with pytest.raises(ValueError, match=r"VLM\(model, processor\)\.generate"):
        r.hooks(vlm.model, vlm.processor, **fields)


@pytest.mark.parametrize("fields", [{"min_tokens": 2}, {"penalize_prompt": False}])
def test_a_setting_that_needs_the_prompts_end_is_an_error_without_it(vlm, fields):
    with pytest.raises(ValueError, match="prompt="):
        r.hooks(vlm.model, vlm.processor, **fields)


def test_each_penalty_may_have_its_own_window_as_in_mlx_vlm(vlm):
    fields = FIELDS | {"presence_context_size": 3, "frequency_context_size": 9}
    (ours,) = r.hooks(vlm.model, vlm.processor, exempt="none", **fields)["logits_processors"]
    tokens, expected = mx.array(np.random.default_rng(0).integers(0, 12, 40)), mx.ones((1, 49280))
    got = np.array(ours(tokens, expected))
    for theirs in make_logits_processors(**fields):
        expected = theirs(tokens, expected)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_speculation_that_would_skip_the_hooks_is_told_of(vlm):
    ids, hooks = mx.array([[5, 6, 7]]), r.hooks(vlm.model, vlm.processor)
    draft = {"draft_model": vlm.model.language_model, "draft_kind": "mtp"}
    warnings.simplefilter("error")  # Before mlx-vlm finds that this model can't draft.
    with pytest.raises(UserWarning, match="draft_model"):
        next(generate_step(ids, vlm.model, None, None, **draft, **hooks))
