"""Which of a PDF's annotations lie in a layer that is switched off. PDFium can't tell."""

from __future__ import annotations

from typing import Any

import pikepdf

_DEEPEST_EXPRESSION = 32


def switched_off(pdf: pikepdf.Pdf, page_number: int) -> set[int]:
    """The indices of a page's annotations that the document's default view leaves out."""
    layers = _Layers(pdf.Root.get("/OCProperties", {}).get("/D", {}))
    annotations = pdf.pages[page_number - 1].obj.get("/Annots", ())
    return {
        index
        for index, annotation in enumerate(annotations)
        if isinstance(annotation, pikepdf.Dictionary) and not layers.shows(annotation.get("/OC"))
    }


class _Layers:
    """The state of each layer under one configuration, by section 8.11 of ISO 32000."""

    def __init__(self, configuration: Any) -> None:
        self._are_on_at_first = configuration.get("/BaseState") != "/OFF"
        self._on = {layer.objgen for layer in _listed(configuration.get("/ON"))}
        self._off = {layer.objgen for layer in _listed(configuration.get("/OFF"))}

    def shows(self, content: Any) -> bool:
        """For a layer, or a dictionary that names several."""
        if not isinstance(content, pikepdf.Dictionary):
            return True
        if content.get("/Type") != "/OCMD":
            return self._is_on(content)
        if "/VE" in content:
            return self._holds(content["/VE"], depth=0)
        states = [self._is_on(layer) for layer in _listed(content.get("/OCGs"))]
        policies = {"/AllOn": all(states), "/AnyOff": not all(states), "/AllOff": not any(states)}
        return not states or policies.get(str(content.get("/P")), any(states))

    def _is_on(self, layer: Any) -> bool:
        is_for_print = layer.get("/Usage", {}).get("/View", {}).get("/ViewState") == "/OFF"
        if is_for_print or layer.objgen in self._off:
            return False
        return self._are_on_at_first or layer.objgen in self._on

    def _holds(self, expression: Any, depth: int) -> bool:
        if isinstance(expression, pikepdf.Dictionary):
            return self._is_on(expression)
        is_sound = isinstance(expression, pikepdf.Array) and len(expression) > 1
        if not is_sound or depth > _DEEPEST_EXPRESSION:
            return True
        operator, *operands = expression
        states = [self._holds(operand, depth + 1) for operand in operands]
        return {"/And": all(states), "/Not": not any(states)}.get(str(operator), any(states))


def _listed(layers: Any) -> list[Any]:
    """One layer or an array of them, as a list."""
    entries = layers if isinstance(layers, pikepdf.Array) else [layers]
    return [entry for entry in entries if isinstance(entry, pikepdf.Dictionary)]
