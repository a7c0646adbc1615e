import json

import jsonschema
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep import Settings
from tests import tiny
from tests.tiny import picture

WORDS = {"type": "array", "items": {"type": "string"}}


def record(**fields):
    return {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }


SCHEMAS = [
    record(tags=WORDS, sure={"type": "boolean"}),
    record(n={"type": "integer"}, note={"type": "string", "minLength": 2}),
    {"type": "array", "items": record(k={"enum": ["a", "b"]}), "minItems": 2},
]


@settings(max_examples=8)
@given(st.sampled_from(SCHEMAS), st.integers(0, 999), st.sampled_from([0, 1]))
def test_every_answer_that_ends_by_itself_is_valid(vlm, schema, seed, temperature):
    encode = tiny.classes(vlm).encode
    bias = {
        encode(text)[0]: 14 + seed * n % 3 for n, text in enumerate([" dog", " cat", '"', ",", "7"])
    }
    fields = {
        "json_schema": schema,
        "logit_bias": bias,
        "ban_strings": "cat dog",
        "max_tokens": 200,
    }
    fields |= {"loop_horizon": 0, "temperature": temperature} | (
        {"seed": seed} if temperature else {}
    )
    results = list(vlm.generate_each("Hi", [picture(seed), picture(1)], **fields))
    assert results[1].text == vlm.generate("Hi", picture(1), draft="off", **fields).text
    for result in results:
        if result.finish_reason == "stop":
            jsonschema.validate(json.loads(result.text), schema)
        else:
            assert "length" in [doubt.kind for doubt in result.doubts]


@pytest.mark.parametrize(
    ("schema", "runaway", "expected"),
    [
        (record(tags=WORDS), '{"tags": ["sea", ' + '"boat", ' * 900, {"tags": ["sea", "boat"]}),
        (record(a={"type": "string"}), '{"a": "It is' + " so" * 900, {"a": "It is so"}),
        (record(n={"type": "integer"}), '{"n": 1' + "0" * 900, {"n": 10}),
        (
            {"type": "array", "items": record(k=WORDS)},
            "[" + '{"k": ["x", "y,]"]}, ' * 200,
            [{"k": ["x", "y,]"]}],
        ),
    ],
)
@pytest.mark.parametrize("on_loop", ["rewind", "stop"])
def test_a_loop_is_left_by_closing_it(vlm, schema, runaway, expected, on_loop):
    fields = {"json_schema": schema, "loop_horizon": 0, "on_loop": on_loop}
    chunks = list(tiny.scripted(vlm, runaway).stream("Hi", **fields))
    assert json.loads("".join(chunk.text for chunk in chunks)) == expected
    assert [doubt.kind for doubt in chunks[-1].result.doubts] == ["loop"]


def test_a_repeat_at_the_limit_is_closed_but_not_passed_off_as_finished(vlm):
    model = tiny.scripted(vlm, "[" + '"boat", ' * 900)
    result = model.generate("Hi", json_schema=WORDS, max_tokens=400, draft="off")
    assert (json.loads(result.text), result.finish_reason) == (["boat"], "length")


def test_a_pydantic_model_is_a_schema_and_a_bad_one_is_refused():
    class Sign(pydantic.BaseModel):
        text: str

    assert Settings(json_schema=Sign) == Settings(json_schema=Sign.model_json_schema())
    with pytest.raises(ValueError, match="json_schema can't be compiled"):
        Settings(json_schema={"$ref": "#/nowhere"})
