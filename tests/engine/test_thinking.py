"""Thinking is apart from the answer, and whatever befalls it, the answer comes."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlx_rep import VLM
from mlx_rep.guards.thinking import Splitter, Thinking
from mlx_rep.runs import records
from tests import tiny

LINE = "Wait, let me look again.\n"
SCHEMA = {
    "type": "object",
    "properties": {"boats": {"type": "integer"}},
    "required": ["boats"],
    "additionalProperties": False,
}
JSON = '{"boats": 3}'


class Thinker(tiny.Scripted):
    """Follows one script until it has been fed a closing mark, and then another."""

    def __init__(self, vlm, thought, answer):
        super().__init__(vlm, thought)
        self.thought, self.answer = self.scripts[0], tiny.classes(vlm).encode(answer)
        self.mark = vlm.processor.tokenizer.convert_tokens_to_ids("</think>")

    def __call__(self, inputs, cache, inputs_embeds=None, **options):
        is_prompt = inputs_embeds is not None
        fed = [] if is_prompt else self.fed[: cache[0].offset - self.start] + inputs[0].tolist()
        closed = [fed[: fed.index(self.mark) + 1] + self.answer] if self.mark in fed else []
        self.scripts = [self.thought, *closed][::-1]
        return super().__call__(inputs, cache, inputs_embeds, **options)


@pytest.fixture(scope="module")
def marked(folder):
    return tiny.with_token(folder, "</think>")


@pytest.fixture(params=["by the template", "by the model"])
def think(request, marked):
    """Ask a model that has this thought and this answer, and check its stream."""

    def run(thought, answer, **fields):
        processor = copy.copy(marked.processor)
        opens = request.param == "by the template"
        asked = "<think>\n" if opens else " Think."
        choice = f"{{% if enable_thinking %}}{asked}{{% endif %}}{{# </think> #}}"
        processor.chat_template = marked.processor.tokenizer.chat_template + choice
        script = thought if opens else "<think>" + thought
        vlm = Thinker(VLM(marked.model, processor), script, answer).vlm
        chunks = list(vlm.stream("Hi", enable_thinking=True, **fields))
        result = chunks[-1].result
        for part in ("text", "reasoning", "answer"):
            assert "".join(getattr(chunk, part) for chunk in chunks) == getattr(result, part)
        return result

    return run


def test_a_stop_string_and_a_ban_concern_the_answer_alone(think):
    result = think(
        "Two. No, END three.</think>", "\n\nThree. END more", stop="END", ban_strings="no"
    )
    assert (result.reasoning, result.answer) == ("Two. No, END three.", "Three. ")


@pytest.mark.slow
@pytest.mark.parametrize("schema", [None, SCHEMA])
@pytest.mark.parametrize(
    "fields",
    [{"loop_horizon": 0}, {"preset": "caption"}, {"max_tokens": 400, "draft": "off"}],
    ids=["rewind", "stop", "no time for a proof"],
)
def test_a_loop_closes_the_thinking_and_the_answer_comes(think, schema, fields):
    result = think(LINE * 99, JSON, json_schema=schema, **fields)
    assert (result.answer, result.finish_reason) == (JSON, "stop")
    assert result.reasoning.count("Wait") <= 2
    assert [doubt.kind for doubt in result.doubts] == ["loop"]


@pytest.mark.parametrize("schema", [None, SCHEMA])
@pytest.mark.parametrize("budget", [0, 9])
def test_a_spent_budget_does_too(think, schema, budget):
    thought = "One boat by the quay, one at the buoy, and one far out beyond the bar."
    result = think(thought, JSON, json_schema=schema, thinking_budget=budget, trace=True)
    assert (result.answer, result.finish_reason, result.doubts) == (JSON, "stop", [])
    assert thought.startswith(result.reasoning) and len(result.reasoning.split()) <= budget
    assert "".join(token.text for token in result.trace.tokens) == result.text


@pytest.mark.parametrize("thought", ['Say {"boats": "[".</think>', "It just ends"])
def test_a_schema_holds_for_the_answer_alone_and_in_a_stored_line(think, thought):
    result = think(thought, "Three boats", json_schema=SCHEMA, max_tokens=40, field_confidence=0)
    assert result.reasoning == thought.removesuffix("</think>")
    line = records.make(result, None, {"settings": {"json_schema": json.dumps(SCHEMA)}})
    assert list(records.fields_of(line)) == ["boats"]
    assert records.as_result(line).answer == result.answer


@pytest.mark.filterwarnings("ignore:enable_thinking")
def test_a_model_that_is_asked_to_think_and_does_not_gives_its_json(vlm):
    result = tiny.say(vlm, "Sure!", JSON, json_schema=SCHEMA, enable_thinking=True)
    assert (result.text, result.answer, result.reasoning) == (JSON, JSON, "")


def test_a_budget_for_a_model_that_never_thinks_is_remarked(vlm):
    with pytest.warns(UserWarning, match="thinking_budget"):
        vlm.generate("Hi", max_tokens=1, thinking_budget=5)


@pytest.mark.parametrize(
    ("template", "prompt_end", "text", "reasoning", "answer"),
    [
        ("", "assistant\n<think>\n", "Hmm.</think>\nEbb", "Hmm.", "Ebb"),
        ("", "", "<|channel>thought\nHmm.<channel|>Ebb", "Hmm.", "Ebb"),
        ("</seed:think>", "", "<seed:think>Hmm.</seed:think>Ebb", "Hmm.", "Ebb"),
        ("[/THINK]", "", "[THINK]Hmm, and</", "Hmm, and</", ""),
        ("", "<think>\n\n</think>\n\n", " It ends with </think>.", "", " It ends with </think>."),
        ("", "", "Write <think>a</think>.", "", "Write <think>a</think>."),
        ("", "", "<th", "", "<th"),
    ],
)
@given(size=st.integers(1, 12))
def test_pieces_of_any_size_split_alike(template, prompt_end, text, reasoning, answer, size):
    splitter = Splitter(Thinking.of(template, prompt_end))
    pieces = [splitter.add(text[at : at + size]) for at in range(0, len(text), size)]
    pieces.append(splitter.add("", is_last=True))
    assert tuple(map("".join, zip(*pieces))) == (reasoning, answer)
