import random

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlx_rep
from mlx_rep import DRY, BanTokens, MaskedRepetitionContext, NoRepeatNGram, Sampler
from mlx_rep.engine.drafter import GPU_PRICE, Drafter, Price
from mlx_rep.engine.loop import run_alone
from mlx_rep.models.preparing import ModelInput
from mlx_rep.sampling import device
from tests import tiny
from tests.tiny import Oracle, Recorder, Script, picture, scripted

LINE = "The gate is shut.\n"
PROSE = (
    "Tides reach the lower meadow twice in each spring, and the parish pays a warden to close its "
    "sluice. He keeps a ledger of every flood since 1911, bound in green cloth."
)


def run(answer):
    list(run_alone(answer))
    return answer.sequence.tokens


PROCESSORS = [
    lambda: MaskedRepetitionContext(1.4, 8, presence_penalty=0.2, frequency_penalty=0.1),
    lambda: DRY(0.8, context_size=32),
    lambda: NoRepeatNGram(2, 16),
    lambda: BanTokens(range(0, 90, 3)),
    Recorder,
]
SAMPLERS = [{"temperature": 0}, {"temperature": 1.5}, {"top_k": 9, "top_p": 0.9, "min_p": 0.02}]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*tiny.FAMILIES, "qwen3_vl", "gemma3n"])
@settings(max_examples=6)
@given(
    makers=st.lists(st.sampled_from(PROCESSORS), max_size=2, unique=True),
    sampling=st.sampled_from(SAMPLERS),
    wrong=st.sampled_from([0.3, 0, 1]),
    seed=st.integers(0, 99),
)
def test_any_draft_gives_the_tokens_of_none(name, makers, sampling, wrong, seed):
    def answer(drafter=None):
        processors, sampler = [make() for make in makers], Sampler(**sampling, seed=seed)
        return tiny.family(name).answer(processors, sampler, drafter, max_tokens=24)

    truth = run(answer())
    drafted = answer(Oracle(truth, wrong, seed))
    assert run(drafted) == truth


def test_right_drafts_save_passes_only_where_they_are_exact(family):
    answer = family.answer(drafter=Oracle(run(family.answer(max_tokens=10)), 0, 0), max_tokens=10)
    run(answer)
    assert (answer.runner.passes < 9) == (family.name != "florence2")


@pytest.mark.parametrize(
    ("name", "fields"), [("gemma3n", {}), ("unlimited_ocr", {}), ("idefics3", {"max_kv_size": 16})]
)
def test_a_pass_that_would_be_inexact_is_refused(name, fields):
    runner = tiny.family(name).answer(**fields).runner
    runner.seek(list(range(20)))
    assert not runner.takes(3)


@pytest.mark.slow
@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize(
    "fields",
    [
        {"preset": "ocr"},
        {"temperature": 0.3, "top_k": 4, "seed": 1, "ban_strings": ["e", " a"], "trace": True},
        {"preset": "creative", "seed": 2, "min_tokens": 9, "stop": "ing"},
    ],
)
def test_a_prediction_changes_only_the_passes(vlm, fields, on_cpu, monkeypatch):
    monkeypatch.setattr(device, "is_cpu", lambda: on_cpu)
    plain = vlm.generate("Hi", picture(), max_tokens=30, draft="off", **fields)
    for predicted in (plain.text, plain.text[:40] + " no " + plain.text[60:], PROSE):
        result = vlm.generate("Hi", picture(), max_tokens=30, predicted=predicted, **fields)
        assert result == plain
        assert result.passes < plain.passes or predicted != plain.text or len(plain.tokens) < 9
        if plain.trace:
            assert result.trace.discards == plain.trace.discards
            assert [t.changed_by for t in result.trace.tokens] == [
                t.changed_by for t in plain.trace.tokens
            ]


@pytest.mark.slow
def test_drafts_are_exact_in_a_quantised_cache(tmp_path):
    vlm = mlx_rep.load(tiny.save_checkpoint(tmp_path, hidden_size=128))
    plain = vlm.generate("Hi", kv_bits=8, max_tokens=20, draft="off")
    result = vlm.generate("Hi", kv_bits=8, max_tokens=20, predicted=plain.text)
    assert result == plain and result.passes < plain.passes


def test_a_chat_reuses_its_cache_after_drafts(vlm):
    chats = [
        vlm.chat(draft=draft, logits_processors=[Script(vlm, " " + LINE * 6)])
        for draft in ("off", "auto")
    ]
    for turn in ("One", "Two"):
        plain, drafted = (chat.send(turn) for chat in chats)
        assert plain == drafted and drafted.passes < plain.passes
    assert drafted.cached_tokens > 30


def test_a_callers_processor_and_sampler_see_the_same_calls(vlm):
    def calls(**options):
        seen, sampled = Recorder(), []

        def sampler(logprobs):
            sampled.append(None)
            return mx.argmax(logprobs, -1)

        script = Script(vlm, LINE * 4 + "The gate is open.")
        vlm.generate("Hi", logits_processors=[seen, script], sampler=sampler, **options)
        return seen.calls, len(sampled)

    (plain, plain_draws), (drafted, draws) = calls(draft="off"), calls(predicted=LINE * 9)
    assert ([history for history, _ in drafted], draws) == ([h for h, _ in plain], plain_draws)
    np.testing.assert_allclose([x for _, x in drafted], [x for _, x in plain], atol=1e-4)


@pytest.mark.parametrize(
    ("text", "predicted", "least"),
    [
        (LINE * 30, None, 6),
        ("".join(f"Seat {n:03}: row {2 * n}, free\n" for n in range(40)), None, 6),
        (PROSE, PROSE, 6),
        (f"<p>{PROSE[:100]}</p><p>{PROSE[101:]}", f"{PROSE[101:]}\r\n{PROSE[:100]}", 1.6),
    ],
    ids=["a repeat", "counting", "the answer itself", "other markup and order"],
)
def test_each_source_saves_passes(vlm, text, predicted, least):
    result = scripted(vlm, text).generate("Hi", preset="ocr", on_loop="off", predicted=predicted)
    assert result.text == text
    assert len(result.tokens) / result.passes >= least


def test_drafts_stop_while_guesses_fail(vlm):
    rng = random.Random(0)
    model = tiny.Scripted(vlm, "".join(rng.choices([f" {c}" for c in "abcdefghijkl"], k=300)))
    sizes, language = [], model.language
    model.language = type("Spy", (), {
        "__call__": lambda _, ids, **options: (sizes.append(ids.size), language(ids, **options)),
        "__getattr__": lambda _, name: getattr(language, name),
    })()  # fmt: skip
    result = model.vlm.generate("Hi", preset="ocr")
    assert result.passes == len(sizes) - 2  # The prompt takes two.
    assert sum(sizes[-150:]) < 165


def test_in_a_batch_that_is_asked_for_no_state_passes_from_one_file_to_the_next(vlm):
    class Once(Script):
        spent = False

        def process(self, logits):
            spent, self.spent = self.spent, True
            return logits if spent else super().process(logits)

    results = vlm.generate_each(
        "Hi",
        [picture(), picture()],
        logits_processors=[Once(vlm, "yes")],
        max_tokens=1,
        batch_size=2,
    )
    assert [result.text for result in results] == ["yes", "yes"]


def test_any_exception_ends_only_its_own_input(vlm):
    def refuse_long_prompts(tokens, logits):
        return {}["missing"] if tokens.size > 40 else logits

    pictures = [picture(), picture(size=(64, 20))]
    with pytest.warns(UserWarning, match="missing"):
        failed, done = vlm.generate_each(
            "Hi", pictures, logits_processors=[refuse_long_prompts], max_tokens=2
        )
    assert "missing" in failed.error and done.finish_reason == "length"


@pytest.mark.parametrize(("price", "drafts"), [(Price(0, 0.05), True), (GPU_PRICE, False)])
def test_a_guess_that_is_right_half_of_the_time_is_made_only_where_it_pays(price, drafts):
    drafter, rng = Drafter(ModelInput([0], {}, frozenset(), [False])), random.Random(0)
    made = 0
    for _ in range(600):
        token = rng.choice([1, 2])
        made += bool(drafter.draft(8, price, after=token))
        drafter.learn(token)
    assert (made > 100) == drafts
