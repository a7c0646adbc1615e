"""The proofs of furniture that only a document's results give: on scans, and a model's labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlx_rep.inputs.pdfs import NearbyLine
from mlx_rep.reading.layout.furniture import Candidate, labelled_proof, running_proofs
from mlx_rep.reading.structure.blocks import upright
from mlx_rep.result import Result
from mlx_rep.result.elements import MARGINAL_KINDS, Element


def with_proofs(page: Result, near: Sequence[Result] = ()) -> list[Element]:
    """A page's elements, with `left_out` wherever their labels or the `near` pages prove it.

    The layout has already judged the words of a PDF, which knows its other pages.
    """
    elements = page.elements or []
    boxes = [element.box and upright(element.box, page) for element in elements]
    candidates = [
        box and Candidate(e.text, box, is_prominent=e.kind not in ("text", *MARGINAL_KINDS))
        for e, box in zip(elements, boxes)
    ]
    nearby = [
        NearbyLine((other.page or 0) - (page.page or 0), element.text, upright(element.box, other))
        for other in near
        if other is not page and other.source == page.source
        for element in other.elements or ()
        if element.box
    ]
    texts = [one for one in candidates if one and one.text]
    proofs = running_proofs(texts, nearby, page.page) if nearby else {}
    kinds = (*MARGINAL_KINDS, "picture")
    body = [box for element, box in zip(elements, boxes) if box and element.kind not in kinds]
    proven = []
    for element, box, candidate in zip(elements, boxes, candidates):
        is_judged = element.font and element.kind not in MARGINAL_KINDS
        recurs = proofs.get(candidate, "") if candidate and not is_judged else ""
        proof = element.left_out or recurs or labelled_proof(element, box, body)
        proven.append(element if proof == element.left_out else replace(element, left_out=proof))
    return proven
