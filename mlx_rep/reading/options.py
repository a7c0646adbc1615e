"""What `read` takes besides the settings."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

from mlx_rep.reading.recognise.dialects import NAMES
from mlx_rep.settings import PRESETS, Settings, set_directly, were_set
from mlx_rep.settings.kinds import Choice, Switch

EFFORT = Choice(("auto", "fast", "full"))
TEXT_LAYER = Choice(("use", "check", "off"))


@dataclass(frozen=True)
class Options:
    """With no `text_layer`, the layer is used if the page is checked, and else is a draft."""

    check_page: bool = True
    text_layer: str | None = None
    dialect: str | None = None
    effort: str = "auto"

    def __post_init__(self) -> None:
        Switch().check("check_page", self.check_page)
        EFFORT.check("effort", self.effort)
        if self.text_layer is not None:
            TEXT_LAYER.check("text_layer", self.text_layer)
        if self.dialect is not None:
            NAMES.check("dialect", self.dialect)

    def require_no_model(self, settings: Settings, **others: object) -> None:
        """Raise if anything is asked for that the fast effort, which has no model, can't do."""
        others |= {"dialect": self.dialect, "check_page=False": not self.check_page}
        others["text_layer='check'"] = self.text_layer == "check"
        asked = [name for name, value in others.items() if value]
        if asked:
            raise ValueError(f"effort 'fast' asks no model, so it can't honour {', '.join(asked)}")
        if idle := ", ".join(set_directly(settings)):
            warnings.warn(f"{idle} can't matter: effort 'fast' asks no model", stacklevel=2)

    @property
    def layer_mode(self) -> str:
        """One of `TEXT_LAYER`, or "draft"."""
        return self.text_layer or ("use" if self.check_page else "draft")

    @property
    def uses_ocr(self) -> bool:
        return self.effort == "fast" or (self.layer_mode == "use" and self.check_page)

    def under(self, settings: Settings, has_a_prompt: bool) -> Options:
        """The options in force. Some settings rule out the PDF's words, or a page in parts."""
        if settings.json_schema:
            raise ValueError(
                "read gives Markdown, and can't honour json_schema: for a document's fields, "
                "use extract, and for a model's own answers, --each or generate_each"
            )
        if self.effort == "fast":
            return self
        options = self
        limits = [name for name in ("ban_strings", "ban_tokens", "stop") if getattr(settings, name)]
        if self.layer_mode == "use" and limits:
            cause = f"the PDF's own words would get past {' and '.join(limits)}"
            if self.text_layer:
                raise ValueError(f"text_layer 'use' can't be honoured: {cause}")
            warnings.warn(f"the text layer is only checked, since {cause}", stacklevel=2)
            options = replace(self, text_layer="check")
        # A caller's own prompt and a trace are about the model's answer to a whole page.
        is_in_parts = options.uses_ocr and not has_a_prompt and not settings.trace
        return options if is_in_parts else replace(options, effort="full")


def reading_settings(settings: Settings) -> Settings:
    """The `ocr` preset fills in whatever is not set."""
    if settings.preset is None:
        return settings.replace(preset="ocr")
    unset = {name: value for name, value in PRESETS["ocr"].items() if not were_set(settings, name)}
    return settings.replace(**unset)
