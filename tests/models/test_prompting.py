import copy

import pytest
from PIL import Image

import mlx_rep
from mlx_rep import Settings, TokenIterator
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.models.templating import render
from tests import tiny
from tests.tiny import picture

TEMPLATE = (
    "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ p.text or '<start_of_image>' }}{% endfor %}{% endif %}{% endfor %}"
)


def rendered(vlm, name, prompt, images=(), **fields):
    processor = copy.copy(vlm.processor)
    processor.chat_template = TEMPLATE
    messages = to_messages(prompt, images, Settings(**fields))
    text = render(tiny.family(name).model, processor, messages, Settings())
    return text.replace("<start_of_image>", "#").replace("<image>\n", "#")


@pytest.mark.parametrize(
    "name", ["qwen2_vl", "gemma3", "mllama", "idefics3", "llava_bunny", "lfm2_vl"]
)
def test_images_go_first_unless_they_are_placed(vlm, name):
    one = picture()
    assert rendered(vlm, name, "Look", one) == "#Look"
    assert rendered(vlm, name, "Look", one, image_position="after") == "Look#"
    assert rendered(vlm, name, "a<__media__>b", one) == "a#b"
    assert rendered(vlm, name, ["a", one, "b"]) == "a#b"
    parts = [
        {"type": "text", "text": "a"},
        {"type": "image_url", "image_url": {"url": str(tiny.SIGN)}},
    ]
    assert rendered(vlm, name, [{"role": "user", "content": parts}], system="S") == "Sa#"


def test_a_model_with_a_bare_prompt_says_what_it_cannot_do(vlm):
    assert rendered(vlm, "florence2", "<OCR>", picture()) == "<OCR>"
    with pytest.raises(ValueError, match="drop a system message"):
        rendered(vlm, "florence2", "<OCR>", picture(), system="S")
    with pytest.raises(ValueError, match="fixed place"):
        rendered(vlm, "florence2", ["<OCR>", picture()])


def test_images_keep_their_order_between_markers_and_parts():
    a, b = Image.new("RGB", (1, 1), "red"), Image.new("RGB", (1, 1), "blue")
    (message,) = to_messages(["x<__media__>y", a], [b], Settings())
    assert message.parts == ["x", b, "y", a]


@pytest.mark.parametrize(
    ("prompt", "count", "message"),
    [
        ("<__media__><__media__>", 3, r"2 image marker\(s\) but 3 image"),
        ("<__media__>", 0, r"1 image marker\(s\) but 0 image"),
        ("<image> or <image>?", 1, "own marker"),
        ([{"role": "assistant", "content": [{"type": "image"}]}], 1, "assistant message"),
        ([{"role": "user", "content": [{"type": "audio"}]}], 0, "text or an image"),
        ([], 0, "prompt must be"),
        ("word " * 5000, 0, "context is 4,096"),
    ],
    ids=range(7),
)
def test_a_prompt_that_cannot_work_is_an_error(vlm, prompt, count, message):
    with pytest.raises(ValueError, match=message):
        vlm.generate(prompt, [picture()] * count)


def test_a_model_that_would_drop_the_images_is_an_error(folder):
    unknown = mlx_rep.load(folder)
    unknown.model.config.model_type = "not_in_any_table"
    with pytest.raises(ValueError, match="would drop the images"):
        unknown.generate("Hi", picture())


@pytest.mark.parametrize(("size", "tiles"), [(None, 5), (64, 5), (63, 1), (32, 1)])
def test_max_image_size_caps_upscaling_too(vlm, size, tiles):
    iterator = TokenIterator(vlm, "Hi", picture(size=(30, 30)), max_image_size=size)
    assert iterator.prompt_tokens.count(49190) == 4 * tiles
    assert vlm.processor.image_processor.size["longest_edge"] == 64


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 1), (3, 3), (10, 5000), (5000, 1), (8000, 6000)])
@pytest.mark.parametrize("cap", [None, 32])
def test_specks_strips_and_huge_photos_work(vlm, size, cap):
    assert (
        len(
            vlm.generate(
                "Hi", Image.new("RGB", size, "red"), max_tokens=1, max_image_size=cap
            ).tokens
        )
        == 1
    )


@pytest.mark.parametrize("marker", ["<|img|><|imgpad|><|endofimg|>", "<|imgpad|>", ""])
def test_a_marker_that_the_template_wraps_stands_once(vlm, marker):
    whole = "<|img|><|imgpad|><|endofimg|>"
    processor = copy.copy(vlm.processor)
    processor.image_token = "<|imgpad|>"
    processor.chat_template = "<|user|>" + TEMPLATE.replace("<start_of_image>", whole)
    messages = to_messages(marker + "Read it.", [picture()], Settings())
    text = render(tiny.family("dots_ocr").model, processor, messages, Settings())
    assert text == f"<|user|>{whole}Read it."
