import mlx.core as mx
import pytest

import mlx_rep as r

MAKERS = [
    lambda: r.RepetitionContext(1.5, 4, frequency_penalty=0.5),
    lambda: r.MaskedRepetitionContext(1.5, 4, masked_token_ids=[0], skip_masked=True),
    lambda: r.DRY(allowed_length=1, context_size=8, breakers=[[5], [6, 7]]),
    lambda: r.NoRepeatNGram(2, 8),
    lambda: r.BanTokens([1]),
    lambda: r.LogitBias({1: 2.0}),
    lambda: r.Chain(r.RepetitionContext(1.5), lambda tokens, logits: logits + tokens.size),
]


@pytest.fixture(params=MAKERS)
def processor(request):
    made = request.param()
    made.prompt([1, 2, 1])
    return made


@pytest.mark.parametrize("shape", [(8,), (1, 8)])
@pytest.mark.parametrize("dtype", [mx.float32, mx.float16, mx.bfloat16])
def test_process_keeps_shape_dtype_input_and_state(processor, shape, dtype):
    logits = mx.ones(shape, dtype)
    first = processor.process(logits)
    assert isinstance(processor, r.LogitProcessor)
    assert (first.shape, first.dtype) == (shape, dtype)
    assert (logits == 1).all() and (first != 1).any()
    assert mx.array_equal(first, processor.process(logits))


def test_a_clone_is_independent_and_prompt_starts_over(processor):
    before, twin = processor.process(mx.ones(8)), processor.clone()
    twin.did_sample(3)
    assert mx.array_equal(processor.process(mx.ones(8)), before)
    twin.prompt(mx.array([[1, 2, 1]]))
    assert mx.array_equal(twin.process(mx.ones(8)), before)


def test_a_step_reads_nothing_back(processor, tmp_path):
    def step(logits, token, masked):
        twin = processor.clone()
        twin.did_sample(token, masked)
        return r.Sampler(top_k=4, top_p=0.9, typical_p=0.9, xtc_probability=0.5).probabilities(
            twin.process(logits)
        )

    arguments = mx.arange(8.0), mx.array(2), mx.array(False)
    graph = tmp_path / "step.mlxfn"
    mx.export_function(str(graph), step, *arguments)  # Reading an array while tracing raises.
    assert mx.allclose(mx.import_function(str(graph))(*arguments)[0], step(*arguments))


def test_a_batch_is_refused(processor):
    with pytest.raises(ValueError, match=r"\(2, 8\)"):
        processor.process(mx.ones((2, 8)))


def test_a_chain_runs_in_order_and_shields_its_input_from_functions():
    def in_place(tokens, logits):
        logits[:, tokens] = 8
        return logits

    chain, logits = r.Chain(in_place, r.RepetitionContext(2)), mx.ones(3)
    chain.prompt([0])
    chain.did_sample(2)
    assert (chain.process(logits).tolist(), logits.tolist()) == ([4, 1, 4], [1, 1, 1])


@pytest.mark.parametrize("stray", [3, r.DRY, [r.DRY()]])
def test_a_chain_refuses_what_is_no_processor(stray):
    with pytest.raises(TypeError, match="neither"):
        r.Chain(stray)
