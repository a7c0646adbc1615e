import json
import re
from typing import Literal

import jsonschema
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep import Settings, TokenIterator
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


# Each schema with its shortest answer.
LEAVES = st.sampled_from([
    ({"type": "string"}, ""), ({"type": "string", "minLength": 2}, "aa"), (WORDS, []),
    ({"type": "integer"}, 0), ({"type": "integer", "minimum": 5}, 5), ({"type": "number"}, 0),
    ({"type": "boolean"}, True), ({"enum": ["a very long choice", "no", "café au lait"]}, "no"),
    ({"anyOf": [record(x=WORDS), {"type": "null"}]}, None),
])  # fmt: skip


def nested(inner):
    lists = st.tuples(inner, st.integers(0, 2)).map(
        lambda p: ({"type": "array", "items": p[0][0], "minItems": p[1]}, [p[0][1]] * p[1])
    )
    records = st.dictionaries(st.sampled_from(["title", "n", "größe"]), inner, min_size=1).map(
        lambda d: (record(**{k: v[0] for k, v in d.items()}), {k: v[1] for k, v in d.items()})
    )
    return lists | records


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.recursive(LEAVES, nested, max_leaves=4), st.sampled_from([0, 1, 3, 25]), st.integers(0, 99)
)
def test_every_answer_is_valid_at_any_limit_that_the_shortest_fits_in(vlm, case, spare, seed):
    (schema, shortest), encode = case, tiny.classes(vlm).encode
    least = len(encode(json.dumps(shortest, ensure_ascii=False)))
    bias = {encode(text)[0]: 14 + seed * n % 3 for n, text in enumerate([" dog", "é", ",", "7"])}
    fields = {"json_schema": schema, "logit_bias": bias, "temperature": 1, "seed": seed}
    chunks = list(vlm.stream("Hi", max_tokens=least + spare, **fields))
    result = chunks[-1].result
    jsonschema.validate(json.loads(result.text), schema)
    assert "".join(chunk.text for chunk in chunks) == result.text
    assert len(result.tokens) <= least + spare
    assert (result.finish_reason == "length") == any(d.kind == "length" for d in result.doubts)


@pytest.mark.slow
@pytest.mark.parametrize("schema", SCHEMAS)
def test_a_batch_with_drafts_and_bans_gives_the_same_valid_answers(vlm, schema):
    bias = dict.fromkeys(tiny.classes(vlm).encode(" dog cat"), 14)
    fields = {"json_schema": schema, "logit_bias": bias, "ban_strings": "cat dog", "max_tokens": 40}
    results = list(vlm.generate_each("Hi", [picture(2), picture(1)], **fields))
    assert results[1].text == vlm.generate("Hi", picture(1), draft="off", **fields).text
    jsonschema.validate(json.loads(results[0].text), schema)


@pytest.mark.parametrize("more", [{"format": "date"}, {"pattern": "^[a-z]+@[0-9]{3}$"}])
def test_a_string_of_a_fixed_form_is_finished_too(vlm, more):
    schema = record(a={"type": "string", **more})
    jsonschema.validate(
        json.loads(vlm.generate("Hi", json_schema=schema, max_tokens=18).text), schema
    )


def test_a_limit_that_no_answer_fits_in_is_refused_at_the_start(vlm):
    with pytest.raises(ValueError, match="max_tokens is 3, but the shortest answer"):
        vlm.generate_each("Hi", [picture()], json_schema=SCHEMAS[0], max_tokens=3)


def test_an_answer_that_just_fits_is_whole_and_one_token_less_names_the_field(vlm):
    schema, text = record(a={"type": "string"}, b=WORDS), '{"a": "one two", "b": ["x y z"]}'
    model, count = tiny.scripted(vlm, text), len(tiny.classes(vlm).encode(text))
    whole = model.generate("Hi", json_schema=schema, max_tokens=count)
    assert (whole.text, whole.finish_reason, whole.doubts) == (text, "stop", [])
    cut = model.generate("Hi", json_schema=schema, max_tokens=count - 1)
    assert json.loads(cut.text) == {"a": "one two", "b": ["x y"]}
    assert "so b[0] may be cut" in cut.doubts[0].message


def test_a_loop_in_a_string_makes_way_for_the_next_field(vlm):
    schema = record(title={"type": "string"}, n={"type": "integer"})
    model = tiny.scripted(vlm, '{"title": "A hall.' + " There is a door." * 99)
    result = model.generate("Hi", json_schema=schema, max_tokens=200, preset="caption")
    assert json.loads(result.text)["title"].count("door") <= 2
    assert result.doubts[0].message.startswith("in title, a loop")


def test_the_prompt_has_the_fields_and_their_descriptions(vlm):
    class Person(pydantic.BaseModel):
        mood: Literal["glad", "sad"] = pydantic.Field(description="How they look.")

    class Photo(pydantic.BaseModel):
        people: list[Person]

    def prompt(**fields):
        tokens = TokenIterator(vlm, "Hi", json_schema=Photo, **fields).prompt_tokens
        return vlm.processor.tokenizer.decode(tokens)

    assert "- people\n  - mood: How they look." in prompt()
    assert "people" not in prompt(schema_in_prompt=False)


@pytest.mark.parametrize(("lead", "doubted"), [(0.2, ["n"]), (9, [])])
def test_a_number_that_the_model_was_unsure_of_is_doubted_by_name(vlm, lead, doubted):
    schema = record(t={"type": "string"}, n={"type": "integer"})
    two, three = tiny.classes(vlm).encode("23")
    model = tiny.scripted(vlm, '{"t": "cat", "n": 2}', '{"t": "cat", "n": 3}')
    fields = {"logit_bias": {three: 10 - lead}, "field_confidence": 0.7}
    result = model.generate("Hi", json_schema=schema, **fields)
    assert two in result.tokens
    assert [d.message.split()[5].strip(":") for d in result.doubts if d.kind == "field"] == doubted


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_schema_that_holds_its_own_kind_is_brought_to_a_close(vlm):
    def kind(tag, **fields):
        fields = {"kind": {"const": tag}} | fields
        return {"type": "object", "properties": fields, "required": [*fields]}

    own = {"$ref": "#"}
    schema = {"anyOf": [kind("a", a=own, b=own), kind("plain number", value={"type": "integer"})]}
    for seed in range(3):
        text = vlm.generate("Hi", json_schema=schema, max_tokens=70, temperature=2, seed=seed).text
        jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize(
    "pattern",
    ["^[^.]+[.]$", r"\.pdf$", "quay", "[0-9]", r"^.*\d{4}$", r"^.+\.(png|jpg)$", "[.!?]$"],
)
def test_a_pattern_that_takes_any_text_first_still_ends_in_time(vlm, pattern):
    schema = {"type": "string", "pattern": pattern}
    answer = vlm.generate("Hi", json_schema=schema, max_tokens=16)
    assert re.search(pattern, json.loads(answer.text))


@pytest.mark.parametrize(("kind", "first"), [("string", '["'), (["string", "number"], "[")])
def test_a_list_of_strings_opens_with_its_first_quote(vlm, kind, first):
    encode = tiny.classes(vlm).encode
    bias = {encode("[")[0]: 90, encode('["')[0]: 80}
    schema = {"type": "array", "items": {"type": kind}}
    answer = vlm.generate("Hi", json_schema=schema, logit_bias=bias, max_tokens=6)
    assert answer.tokens[:1] == encode(first)
