"""docling-serve's form fields and its reply."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from mlx_rep.inputs.documents import PageRanges
from mlx_rep.reading.document import Document
from mlx_rep.reading.export.markdown import page_by_page
from mlx_rep.reading.options import EFFORT
from mlx_rep.result import Result
from mlx_rep.server.errors import require

Form = Mapping[str, Sequence[str]]

_FORMATS = ("md", "json", "text")
_HONOURED = {
    "to_formats",
    "page_range",
    "md_page_break_placeholder",
    "abort_on_error",
    "force_ocr",
    "effort",
}
# Fields that would change the answer, and the value at which each asks for nothing.
_NOT_HONOURED = {
    "image_export_mode": "placeholder", "target_type": "inbody", "do_table_structure": "true",
    "include_page_images": "false", "do_picture_description": "false", "callbacks": "",
    "do_picture_classification": "false", "do_chart_extraction": "false", "chunking_options": "",
    "chunking_preset": "",
}  # fmt: skip
_TRUE = ("true", "1", "yes", "on")


class Conversion(NamedTuple):
    """What a request asks for."""

    formats: Sequence[str]
    ranges: PageRanges
    effort: str
    page_break: str
    aborts: bool
    warnings: list[str]


def conversion_of(form: Form) -> Conversion:
    """Check a form, or raise a 400 that names the field at fault."""
    last = {name: values[-1].lower() for name, values in form.items()}
    for name, idle in _NOT_HONOURED.items():
        require(last.get(name, idle) in (idle, ""), name, "it can't be honoured by this server")
    formats = _listed(form.get("to_formats", ["md"]))
    require(set(formats) <= set(_FORMATS), "to_formats", f"this server has {', '.join(_FORMATS)}")
    pages = _listed(form.get("page_range", ["1", str(2**31)]))
    is_a_range = (
        len(pages) == 2 and all(map(str.isdecimal, pages)) and 0 < int(pages[0]) <= int(pages[1])
    )
    require(is_a_range, "page_range", "it must be a first and a last page, counted from 1")
    effort = last.get("effort") or ("full" if last.get("force_ocr") in _TRUE else "auto")
    require(effort in EFFORT.options, "effort", f"it must be one of {', '.join(EFFORT.options)}")
    return Conversion(
        formats,
        PageRanges("-".join(pages)),
        effort,
        form.get("md_page_break_placeholder", [""])[-1],
        last.get("abort_on_error") in _TRUE,
        unused(form, _HONOURED | _NOT_HONOURED.keys()),
    )


def unused(form: Form, known: set[str]) -> list[str]:
    """A warning for each other field. Most of docling-serve's choose among its own engines."""
    return [f"{name[:80]} had no effect on this server" for name in form if name not in known]


def reply(name: str, pages: list[Result], asked: Conversion, seconds: float) -> dict[str, Any]:
    """`doubts` and `warnings` are ours."""
    document = Document(pages)
    contents: dict[str, Any] = dict.fromkeys(
        f"{own}_content" for own in (*_FORMATS, "html", "doctags")
    )
    if "md" in asked.formats and asked.page_break:
        contents["md_content"] = f"\n{asked.page_break}\n\n".join(page_by_page(pages))
    elif "md" in asked.formats:
        contents["md_content"] = document.markdown
    if "json" in asked.formats:
        contents["json_content"] = document.to_docling().export_to_dict()
    if "text" in asked.formats:
        contents["text_content"] = document.to_text()
    errors = [
        {
            "component_type": "document_backend",
            "module_name": "mlx_rep",
            "error_message": page.error,
            "page_no": page.page,
        }
        for page in pages
        if page.error
    ]
    has_failed = len(errors) == len(pages) or (errors and asked.aborts)
    return {
        "document": {"filename": name, **contents},
        "status": "failure" if has_failed else "partial_success" if errors else "success",
        "errors": errors,
        "processing_time": seconds,
        "timings": {},
        "doubts": [asdict(doubt) | {"page": page.page} for page in pages for doubt in page.doubts],
        "warnings": asked.warnings,
    }


def _listed(values: Sequence[str]) -> list[str]:
    """A list comes as a field for each item, or as one field of JSON."""
    return [item for value in values for item in re.findall(r"[^][\s,\"']+", value)]
