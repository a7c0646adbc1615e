"""Markdown with HTML tables and LaTeX, as LightOnOCR, Qwen3-VL and most other models write it."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_block import paragraph

from mlx_rep.inputs.images import shrink
from mlx_rep.reading.recognise.dialects import html, otsl
from mlx_rep.reading.recognise.dialects.dialect import Dialect, Size, Traits
from mlx_rep.result.elements import MATHS, Element, table

# Indented text is seldom code on a page, and a line such as "[1]: Smith" must not vanish.
_RENDERER = MarkdownIt(options_update={"maxNesting": 100})
_RENDERER.enable(["table", "strikethrough"]).disable(["code", "reference"])
# The parser drops all that lies past its deepest level, so lines that are nearly there are text.
_RENDERER.block.ruler.before(
    "table", "deep", lambda state, *lines: state.level > 90 and paragraph(state, *lines)
)
_WRAPPED = re.compile(r"\s*```(?:markdown|md)[ \t]*\n(.*?)(?:`{1,3}\s*)?", re.DOTALL)
_PROTECTED = regex.compile(
    r"(?P<code>^[ ]*(?P<fence>`{3,}|~{3,}).*?(?:^[ ]*(?P=fence)|\Z)|`[^`\n]+`)"
    r"|\$\$(?P<block>.+?)(?:\$\$|\$?\Z)|^[ ]*\\\[(?P<block>.+?)(?:\\\]|\\?\Z)"
    r"|\\\((?P<inline>.*?)(?:\\\)|\\?\Z)"
    rf"|(?P<dollars>(?=\$[^$\n]*\$){MATHS.pattern})"
    r"|(?P<stars>(?<=\d)\*+(?=\d)|(?<=[^\W_])\*(?=[^\W_]))",
    regex.DOTALL | regex.MULTILINE,
)
_PIPE_ROWS = re.compile(
    r"(?m)^(?=.*\|).*\n[ :]*-[ :-]*\|[ :|-]*$\n?(?:^(?=.*\|).*\n?)*|(?:^[ ]*\|.*\n?)+"
)
_DELIMITER_ROW = re.compile(r"[\s|:-]*")
_CUT_EMPHASIS = re.compile(r"(?m)(?<!\S)\*\*([^\s*][^*\n]*)?\*?\Z")
_CROP_PROMPTS = {
    "text": "Text Recognition:",
    "table": "Table Recognition:",
    "formula": "Formula Recognition:",
}


def parse(text: str, size: Size | None = None) -> list[Element]:
    wrapped = _WRAPPED.fullmatch(text)
    start, end = wrapped.span(1) if wrapped else (0, len(text))
    return html.placed(blocks(text[start:end]), text, start, end)


def blocks(markdown: str) -> list[Element]:
    """The elements of a piece of Markdown, with no places."""
    if re.match(rf"\s*<(?:{otsl.NAMES})>", markdown):
        return [table(otsl.parse(re.sub(r"\\[()]", "$", html.without_cut_tag(markdown))))]
    markdown = _CUT_EMPHASIS.sub(
        r"\1", html.without_cut_tag(re.sub(r"(?<!\S)\\\Z", "", markdown.rstrip()))
    )
    tokens = _RENDERER.parse(_outside_code(markdown))
    for token in tokens:
        if token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)
    return html.parse(_RENDERER.renderer.render(tokens, _RENDERER.options, {}))


def _outside_code(markdown: str) -> str:
    """With maths out of Markdown's reach, and tables in a form that loses no cell."""
    pieces = [""]
    at = 0
    for found in _PROTECTED.finditer(markdown):
        pieces[-1] += markdown[at : found.start()]
        at = found.end()
        if found["fence"]:
            pieces += [found[0], ""]
        else:
            pieces[-1] += _protected(found)
    pieces[-1] += markdown[at:]
    pieces[::2] = [_PIPE_ROWS.sub(_whole_table, piece) for piece in pieces[::2]]
    return "".join(pieces)


def _protected(found: regex.Match[str]) -> str:
    if found["code"]:
        return found[0]
    if found["stars"]:  # As in 2*3*4.
        return _as_entities(found[0])
    if found["block"]:
        return f'<math display="block">{_as_entities(found["block"])}</math>'
    return f"<math>{_as_entities(found['inline'] or (found['dollars'] or '').strip('$'))}</math>"


def _as_entities(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~\n]", lambda found: f"&#{ord(found[0])};", text)


def _whole_table(found: re.Match[str]) -> str:
    """As HTML. Markdown drops the cells that the header lacks, and needs dashes under it."""
    header, *rest = [row.strip() for row in found[0].splitlines()]
    rows = [header, *(rest[1:] if rest and _DELIMITER_ROW.fullmatch(rest[0]) else rest)]
    markup = ["<table>"]
    for number, row in enumerate(rows):
        tag = "td" if number else "th"
        cells = re.split(r"(?<!\\)\|", re.sub(r"\A\||(?<!\\)\|\Z", "", row))
        texts = (_RENDERER.renderInline(cell.strip().replace("\\|", "|")) for cell in cells)
        markup += ["<tr>", *(f"<{tag}>{text}</{tag}>" for text in texts), "</tr>"]
    return "\n" + "".join(markup).replace("\n", " ") + "</table>\n\n"


def _recognise(traits: Traits) -> Dialect:
    if traits.model_type == "paddleocr_vl":
        return replace(DIALECT, prompt="OCR:", crop_prompts=_CROP_PROMPTS | {"text": "OCR:"})
    if traits.model_type == "glm_ocr":
        prompt = _CROP_PROMPTS["text"]
        return replace(DIALECT, prompt=prompt, crop_prompts=_CROP_PROMPTS, max_tokens=4096)
    if "<|rotate_up|>" in traits.added_tokens:  # MinerU
        prompts = {kind: "\n" + prompt for kind, prompt in _CROP_PROMPTS.items()}
        return replace(DIALECT, prompt=prompts["text"], crop_prompts=prompts)
    is_qwen_under_pixtral = (traits.model_type, traits.text_model_type) == ("mistral3", "qwen3")
    if is_qwen_under_pixtral or traits.model_type.startswith("lighton"):  # LightOnOCR
        return replace(DIALECT, prompt="", resize=partial(shrink, longest=1540), max_tokens=4096)
    return DIALECT


DIALECT: Dialect = Dialect(
    name="markdown",
    prompt="Convert this page to Markdown. Write out all of its text, and add nothing.",
    parse=parse,
    signature=re.compile(""),
    markup=re.compile(rf"{html.TAG.pattern}|\\[a-zA-Z]+"),
    markup_sample='<table><tr><th colspan="2" rowspan="2"></th><td></td></tr></table>',
    recognise=_recognise,
    has_boxes=False,
    max_tokens=8192,
)
