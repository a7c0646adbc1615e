"""Tool calls, with the official client."""

import copy
import json

import jsonschema
import pytest

from tests import tiny
from tests.server.serving import HI, part, serving

TEMPLATE = (
    "{% for t in tools or [] %}Tool: {{ t.function.name }}\n{% endfor %}{% for m in messages %}"
    "{{ m.role }}: {{ m.content if m.content is string else m.content[0].text }}"
    "{% for tool_call in m.tool_calls or [] %}{% set tool_call = tool_call.function %}"
    "<tool_call>{{ tool_call.name }} {{ tool_call.arguments.port }}</tool_call>{% endfor %}\n"
    "{% endfor %}assistant:"
)
PORT = {"type": "object", "properties": {"port": {"$ref": "#/$defs/p"}}, "required": ["port"]}
PORT["$defs"] = {"p": {"type": "string", "minLength": 2}}
TOOLS = [
    {"type": "function", "function": {"name": "tides", "parameters": PORT}},
    {"type": "function", "function": {"name": "now"}},
]
CALL = '<tool_call>\n{"name": "tides", "arguments": {"port": "Oban"}}\n</tool_call>'


def with_tools(vlm, *answers):
    vlm = copy.copy(vlm)
    vlm.processor = copy.copy(vlm.processor)
    vlm.processor.chat_template = TEMPLATE
    return tiny.InTurn(vlm, *answers)


def choice_of(server, stream, **fields):
    completions = server.client.chat.completions
    if not stream:
        return completions.create(model="", **fields).choices[0]
    from openai.lib.streaming.chat import ChatCompletionStreamState

    state = ChatCompletionStreamState()
    for chunk in completions.create(model="", stream=True, **fields):
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0]


@pytest.mark.parametrize("stream", [False, True])
def test_a_round_of_calls(vlm, stream):
    model = with_tools(vlm, f"<think>Ask.</think>I will look.\n{CALL}\n{CALL}", "At six.")
    with serving(model.vlm, max_tokens=200) as server:
        first = choice_of(server, stream, messages=HI, tools=TOOLS)
        call, other = first.message.tool_calls
        said = first.message.content, first.message.reasoning_content, first.finish_reason
        assert said == ("I will look.", "Ask.", "tool_calls") and call.id != other.id
        assert (call.function.name, call.function.arguments) == ("tides", '{"port": "Oban"}')
        result = {"role": "tool", "tool_call_id": call.id, "content": "06:00"}
        second = choice_of(server, stream, messages=[*HI, first.message, result], tools=TOOLS)
    assert (second.message.content, second.finish_reason) == ("At six.", "stop")
    prompt = vlm.processor.tokenizer.decode(model.prompts[1])
    assert all(text in prompt for text in ("Tool: now", "<tool_call>tides Oban", "tool: 06:00"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_cannot_be_read_stays_as_text(vlm, stream):
    with serving(with_tools(vlm, broken := "So <tool_call>{no").vlm, max_tokens=50) as server:
        choice = choice_of(server, stream, messages=HI, tools=TOOLS)
    assert choice.message.content == broken and not choice.message.tool_calls


@pytest.mark.slow
@pytest.mark.parametrize("limit", [14, 25, 60])
@pytest.mark.parametrize("choice", ["required", TOOLS[0]])
def test_a_call_that_is_demanded_is_valid_at_any_limit(server, choice, limit):
    fields = {"messages": HI, "tools": TOOLS, "tool_choice": choice, "max_tokens": limit}
    for seed in range(3):
        reply = choice_of(server, seed == 0, temperature=1, seed=seed, **fields)
        function = reply.message.tool_calls[0].function
        assert function.name in (("tides", "now") if choice == "required" else ("tides",))
        schema = PORT if function.name == "tides" else {"const": {}}
        jsonschema.validate(json.loads(function.arguments), schema)


def test_a_model_with_no_template_for_tools_answers_in_words(server, vlm):
    (choice,) = server.post({"messages": HI, "tools": TOOLS}).json()["choices"]
    assert choice["message"]["content"] == vlm.generate("Hi", max_tokens=8).text
    assert "tools can't matter" in choice["warnings"][0]
    absent = {"type": "function", "function": {"name": "other"}}
    refusal = server.post({"messages": HI, "tools": TOOLS, "tool_choice": absent}).json()
    assert refusal["error"]["param"] == "tool_choice"


def prompt_of(vlm, template, messages, **fields):
    model = with_tools(vlm, "Done.")
    model.vlm.processor.chat_template = template
    with serving(model.vlm) as server:
        reply = server.post({"messages": messages, **fields})
    assert reply.status_code == 200, reply.text
    return vlm.processor.tokenizer.decode(model.prompts[0])


# As Gemma 4's: a turn's results are those that follow it at once, and words close the turn.
IN_ONE_TURN = (
    "{% macro shown(c) %}{% if c is string %}{{ c }}{% else %}{% for p in c or [] %}"
    "{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}{% endif %}{% endmacro %}"
    "{% for t in tools or [] %}Tool: {{ t.function.name }}\n{% endfor %}"
    "{% for m in messages if m.role != 'tool' %}[{{ m.role }}]{{ shown(m.content) }}"
    "{% set after = namespace(is_next=true) %}{% for tool_call in m.tool_calls or [] %}"
    "{% set tool_call = tool_call.function %}"
    "<tool_call>{{ tool_call.name }}</tool_call>{% endfor %}"
    "{% for r in messages[messages.index(m) + 1:] if m.tool_calls %}"
    "{% if r.role == 'tool' and after.is_next %}({{ shown(r.content) }})"
    "{% else %}{% set after.is_next = false %}{% endif %}{% endfor %}[end]{% endfor %}"
    "{% if add_generation_prompt and messages[-1].role != 'tool' %}[assistant]{% endif %}"
)


@pytest.mark.parametrize("pictures", [[], [part(tiny.picture())]])
def test_all_results_of_a_turn_are_shown_and_the_models_turn_is_opened(vlm, pictures):
    calls = [
        {"id": name, "type": "function", "function": {"name": "now", "arguments": "{}"}}
        for name in "ab"
    ]
    results = [
        {"role": "tool", "tool_call_id": n, "content": [{"type": "text", "text": n}, *pictures]}
        for n in "ab"
    ]
    turn = {"role": "assistant", "content": "I will look.", "tool_calls": calls}
    prompt = prompt_of(vlm, IN_ONE_TURN, [*HI, turn, *results], tools=TOOLS, max_tokens=1)
    assert ("(a)(b)[end][user]" if pictures else "(a)(b)[end][assistant") in prompt


def test_a_system_and_a_developer_message_are_joined_if_the_template_takes_one(vlm):
    only_first = (
        "{% for m in messages %}"
        "{% if m.role == 'system' and not loop.first %}{{ raise_exception('late') }}{% endif %}"
        "{{ m.content if m.content is string else m.content[0].text }};{% endfor %} Answer:"
    )
    rules = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Be kind."},
    ]
    assert prompt_of(vlm, only_first, rules + HI).startswith("Be brief.\n\nBe kind.;Hi;")


def test_a_tool_whose_arguments_are_no_object_is_refused(server):
    tool = {"type": "function", "function": {"name": "add", "parameters": {"type": "array"}}}
    reply = server.post({"messages": HI, "tools": [tool], "tool_choice": "required"})
    assert reply.status_code == 400 and "type object" in reply.text
