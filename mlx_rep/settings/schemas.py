"""JSON schemas, as a kind of setting."""

from __future__ import annotations

from typing import Any

from llguidance import JsonCompiler, LLMatcher

from mlx_rep.settings.kinds import JsonObject


class Schema(JsonObject):
    def __str__(self) -> str:
        return "a JSON schema, as a dict, its text or a Pydantic model"

    def check(self, name: str, value: Any) -> str:
        is_pydantic = hasattr(value, "model_json_schema")
        text = super().check(name, value.model_json_schema() if is_pydantic else value)
        try:
            if error := LLMatcher.validate_grammar(compiled(text)):
                raise ValueError(error)
        except ValueError as error:
            raise ValueError(f"{name} can't be compiled: {str(error).splitlines()[0]}") from None
        return text


def compiled(schema: str) -> str:
    """With fixed white space, in which a model could otherwise loop for ever."""
    return JsonCompiler(separators=(", ", ": "), whitespace_pattern="").compile(schema)
