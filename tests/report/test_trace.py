from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from mlx_rep import Comparison, MaskedRepetitionContext, Result
from tests import reference
from tests.tiny import Recorder, picture


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_trace_changes_no_token(vlm):
    off, on = (
        vlm.generate("Hi", picture(), max_tokens=20, temperature=1, seed=0, trace=t)
        for t in (False, True)
    )
    assert off == on and off.trace is None
    assert [token.id for token in on.trace.tokens] == on.tokens
    assert "".join(token.text for token in on.trace.tokens) == on.text


def test_a_trace_says_which_processor_changed_the_choice(vlm):
    seen = Recorder()
    (plain,) = vlm.generate("Hi", max_tokens=1, trace=True, logits_processors=[seen]).trace.tokens
    (token,) = vlm.generate(
        "Hi",
        max_tokens=1,
        trace=True,
        logit_bias={5: 0.001},
        ban_tokens=plain.id,
        logits_processors=[seen],
    ).trace.tokens
    before, after = (reference.softmax(logits[0].astype(float)) for _, logits in seen.calls)
    assert (plain.changed_by, token.changed_by) == (None, "BanTokens")
    assert (token.before, token.after) == pytest.approx(
        (before[token.id], after[token.id]), rel=1e-3
    )
    assert [other.id for other in token.alternatives] == np.argsort(-before)[:5].tolist()
    assert token.alternatives[0].after == 0


def test_a_trace_keeps_classes_rewinds_and_the_folded_prompt(hostile):
    (discard,) = hostile.trace.discards
    assert (discard.text, discard.cause, discard.rewound) == (" <b>no", "banned string", True)
    assert [(t.text, t.masked) for t in hostile.trace.tokens[discard.position :]] == [
        (" yes", None),
        (" ", "structure"),
        ("7", "structure"),
    ]
    assert [span.media_tokens for span in hostile.trace.prompt] == [0, 31, 0]


def test_markup_shows_as_text_and_nothing_is_fetched(hostile):
    named = replace(hostile, source="<script>.png", error="<script>")
    for shown in (
        named,
        replace(named, trace=None),
        Comparison({"<script>": Result(finish_reason="stop"), "b": named}),
    ):
        page = Page(shown.to_html())
        assert not {"script", "fcel", "link"} & {tag for tag, _ in page.tags}
        assert all(a["src"].startswith("data:") for _, a in page.tags if "src" in a)
        assert hostile.text[:80] in page.text


def test_a_comparison_marks_the_differences():
    texts = {"a": "Pins 2200 200 end", "b": "Pins 2010 200"}
    html = Comparison(
        {k: Result(text=t, finish_reason="stop") for k, t in texts.items()}
    )._repr_html_()
    assert "Pins <ins>2010</ins> 200" in html and "<del> end</del>" in html


def test_a_context_draws_its_ring_and_mask():
    context = MaskedRepetitionContext(1.2, 4)
    context.prompt([11, 22, 33], [False, True, False])
    assert Page(context._repr_html_()).text.split()[-4:] == ["·", "11", "22*", "33"]


def test_the_command_line_writes_a_report_with_no_image(folder, tmp_path):
    from mlx_rep.cli.main import main

    assert (
        main(
            [
                "--model",
                str(folder),
                "--max-tokens",
                "3",
                "--report",
                str(path := tmp_path / "r.html"),
            ]
        )
        == 0
    )
    assert "Describe this image." in Page(path.read_text("utf-8")).text
