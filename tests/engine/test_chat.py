import mlx.core as mx
import numpy as np
import pytest

from mlx_rep import Settings
from mlx_rep.engine.loop import run_alone
from mlx_rep.models.encoding import encode
from mlx_rep.models.preparing import from_arrays
from mlx_rep.models.runner import Runner
from mlx_rep.models.splicing import extend
from tests import tiny
from tests.tiny import Recorder, Script, picture


@pytest.fixture
def encoded_tiles(vlm):
    """How many tiles each pass of the real vision tower was given."""
    counts, tower = [], vlm.model.vision_model

    def counting(pixels, **options):
        counts.append(len(pixels))
        return tower(pixels, **options)

    vlm.model.vision_model = counting
    yield counts
    vlm.model.vision_model = tower


def test_three_turns_give_the_same_tokens_with_and_without_cache_reuse(vlm, encoded_tiles):
    turns = [["One?", picture(1)], ["Two?"], [picture(2), "Three?"]]
    chat = vlm.chat(max_tokens=8, system="Be brief.")
    replies = [chat.send(turn) for turn in turns]
    assert sum(encoded_tiles) == 10
    assert replies[2].cached_tokens >= replies[1].prompt_tokens > replies[1].cached_tokens > 0

    history = []
    for turn, reply in zip(turns, replies):
        history.append({"role": "user", "content": turn})
        assert vlm.generate(history, max_tokens=8, system="Be brief.").tokens == reply.tokens
        history.append({"role": "assistant", "content": reply.text.strip()})


def test_a_different_image_never_gets_an_old_ones_cache(vlm):
    chat = vlm.chat(max_tokens=8)
    first = chat.send("What?", picture(1))
    chat.clear()
    assert (
        chat.send("What?", picture(2)) == vlm.generate("What?", picture(2), max_tokens=8) != first
    )


def test_an_image_marker_in_a_reply_does_not_break_the_next_turn(vlm):
    chat = vlm.chat(logits_processors=[Script(vlm, "a<image>")])
    assert chat.send("One", picture()).text == chat.send("Two").text == "a<image>"


def test_the_penalty_window_covers_the_whole_conversation(vlm):
    seen = Recorder()
    chat = vlm.chat(max_tokens=2, logits_processors=[seen])
    chat.send("zebra")
    chat.send("Again")
    assert "zebra" in vlm.processor.tokenizer.decode(seen.calls[-1][0])


def test_ctrl_c_ends_the_reply_and_keeps_the_conversation(vlm, encoded_tiles):
    def interrupt(tokens, logits):
        if len(seen.calls) == 4:
            raise KeyboardInterrupt
        return logits

    seen = Recorder()
    chat = vlm.chat(logits_processors=[Script(vlm, " red green blue pink"), seen, interrupt])
    with pytest.raises(KeyboardInterrupt):
        chat.send("Colours?", picture())
    assert chat.send("Go on").finish_reason == "stop"
    assert "Assistant: red green<end_of_utterance>" in vlm.processor.tokenizer.decode(
        seen.calls[-1][0]
    )
    assert sum(encoded_tiles) == 5


SPLICING = ["idefics3", "qwen2_vl", "qwen3_vl", "llava_bunny", "granite_docling", "granite4_vision"]


@pytest.mark.parametrize("name", [*SPLICING, "lfm2_vl", "gemma3", "qwen3_5", "gemma4"])
@pytest.mark.parametrize("agreed", [8, 3])
def test_a_later_turn_has_the_logits_of_a_fresh_prefill(name, agreed):
    family = tiny.family(name)
    model, earlier = family.model, family.answer(max_tokens=9)
    list(run_alone(earlier))
    said = earlier.sequence.tokens
    whole = from_arrays(model, family.ids + said[:agreed] + [20, 21, 22], family.inputs)
    whole.media[len(family.ids) :] = [False] * (agreed + 3)
    extended = extend(model, earlier.runner.prompt, whole, None)
    ours = Runner(model, Settings(), lambda: extended, earlier.runner.as_prefix())
    alone = Runner(model, Settings(), lambda: extended)
    forced = [*said[:agreed], 20, 21, 22]
    for more in ([], [4]):
        expected = family.answer().runner.seek(forced + more)
        np.testing.assert_allclose(ours.seek(more), expected, atol=2e-4)
        np.testing.assert_allclose(alone.seek(more), expected, atol=2e-4)
    assert ours.reused >= len(family.ids)


@pytest.mark.parametrize("name", ["glm_ocr", "hunyuan_vl", "unlimited_ocr"])
def test_positions_that_only_the_model_holds_are_not_spliced(name):
    family = tiny.family(name)
    old = encode(family.model, from_arrays(family.model, family.ids, family.inputs))
    whole = from_arrays(family.model, [*family.ids, 20], family.inputs)
    assert extend(family.model, old, whole, None) is None


@pytest.mark.parametrize("name", ["qwen2_vl", "qwen3_vl"])
def test_a_second_image_gets_its_mrope_positions(name):
    family = tiny.family(name)
    model, second = family.model, family.inputs | {"pixel_values": -family.inputs["pixel_values"]}
    both = {key: mx.concatenate([family.inputs[key], second[key]]) for key in second}
    whole = from_arrays(model, [*family.ids, 30, 31, *family.ids[1:]], both)
    old = encode(model, from_arrays(model, family.ids, family.inputs))
    joined = extend(model, old, whole, from_arrays(model, family.ids, second))
    for key, expected in encode(model, whole).features.items():
        np.testing.assert_allclose(joined.features[key], expected, atol=1e-4)


def test_compare_and_rewinds_encode_the_image_once(vlm, encoded_tiles):
    plain = Settings(max_tokens=6)
    word = vlm.generate("Hi", picture(), plain).text[:3]
    encoded_tiles.clear()
    results = vlm.compare(
        "Hi", picture(), {"plain": plain, "banned": plain.replace(ban_strings=word)}
    )
    assert sum(encoded_tiles) == 5
    assert results["banned"].rewinds >= 1
    assert results["plain"] == vlm.generate("Hi", picture(), plain)
