"""Video, through a processor that takes it and as SmolVLM2's frames."""

import copy

import pytest
from mlx_vlm.models.qwen3_vl import processing_qwen3_vl as qwen

import mlx_rep
from mlx_rep import Settings, compat
from mlx_rep.cli.main import main
from mlx_rep.inputs.prompts import Message, to_messages
from mlx_rep.inputs.videos import load_video
from mlx_rep.models.model import Model
from mlx_rep.models.templating import render
from tests import tiny
from tests.cli.test_archive import read
from tests.tiny import clip

QWENS_TOKENS = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
QWENS_TEMPLATE = (
    "{% for m in messages %}{% if m.content is string %}{{ m.content }}{% else %}"
    "{% for p in m.content %}{{ p.text or '<|vision_start|><|' ~ p.type ~ '_pad|><|vision_end|>' }}"
    "{% endfor %}{% endif %}{% endfor %} Answer:"
)


def native(vlm):
    tokenizer = copy.deepcopy(vlm.processor.tokenizer)
    tokenizer.add_tokens(QWENS_TOKENS, special_tokens=True)
    tokenizer.image_token = QWENS_TOKENS[0]
    ids = tokenizer.convert_tokens_to_ids(QWENS_TOKENS)
    sizes = {"patch_size": 4, "min_pixels": 64, "max_pixels": 4096}
    parts = qwen.Qwen3VLImageProcessor(**sizes), tokenizer, qwen.Qwen3VLVideoProcessor(**sizes)
    config = tiny.family("qwen3_vl").model.config
    text, vision = vars(config.text_config) | {"vocab_size": 49284}, vars(config.vision_config)
    names = "image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id"
    settings = {"model_type": "qwen3_vl", "text_config": text, "vision_config": vision}
    model = tiny.build(settings | dict(zip(names, ids)))
    processor = qwen.Qwen3VLProcessor(*parts, chat_template=QWENS_TEMPLATE)
    processor.detokenizer = vlm.processor.detokenizer
    return mlx_rep.VLM(model, processor)


@pytest.fixture(scope="module", params=["frames", "native"])
def viewer(request, framed_folder, vlm):
    return mlx_rep.load(framed_folder) if request.param == "frames" else native(vlm)


def test_the_video_and_its_rate_decide_the_answer_and_the_cache(viewer, tmp_path):
    def ask(seed, prompt="Hi", **fields):
        video = clip(tmp_path / "a.avi", seed)
        return viewer.generate(prompt, videos=video, max_tokens=6, **fields)

    first, other, again = ask(1), ask(2), ask(1, "What else?")
    assert first.tokens != other.tokens and not other.cached_tokens and again.cached_tokens
    assert ask(1, fps=4).prompt_tokens > first.prompt_tokens


def test_frames_and_their_times_are_masked(viewer, tmp_path):
    messages = to_messages("At 00:02?", (), Settings(), [load_video(clip(tmp_path / "a.avi"))])
    source = Model(viewer.model, viewer.processor).prepare(messages, Settings())
    decode = viewer.processor.tokenizer.decode
    plain = decode([token for token, is_media in zip(source.tokens, source.media) if not is_media])
    assert "At 00:02?" in plain and "Frame from" not in plain and "seconds" not in plain
    assert any(stamp in decode(source.tokens) for stamp in ("Frame from", "seconds"))


def test_the_drop_in_function_sees_the_same(viewer, tmp_path):
    video = str(clip(tmp_path / "a.avi"))
    prompt = compat.apply_chat_template(viewer.processor, viewer.model.config, "Hi", video=video)
    theirs = compat.generate(viewer.model, viewer.processor, prompt, video=video, max_tokens=5)
    assert theirs.token_ids == viewer.generate("Hi", videos=video, max_tokens=5).tokens


def test_a_model_that_takes_no_video_says_so_and_so_does_a_bad_file(vlm, tmp_path):
    with pytest.raises(ValueError, match="takes no video"):
        vlm.generate("Hi", videos=[clip(tmp_path / "a.avi")])
    (tmp_path / "b.mp4").write_text("no video")
    with pytest.raises(ValueError, match=r"b\.mp4: it is not a video"):
        vlm.generate("Hi", videos=tmp_path / "b.mp4")
    with pytest.warns(UserWarning, match="fps"):
        vlm.generate("Hi", fps=2, max_tokens=1)


@pytest.mark.slow
@pytest.mark.parametrize("takes_video", [True, False])
def test_a_folders_clips_are_captioned_or_skipped(folder, framed_folder, takes_video, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    tiny.picture().save(photos / "live.png")
    for name in ("live.avi", "walk.avi"):
        clip(photos / name)
    model = framed_folder if takes_video else folder
    flags = "--model", model, "--max-tokens", 2, "--each", photos, "--output", tmp_path / "r.jsonl"
    assert main(list(map(str, flags))) == 0
    names = [line["source"].rpartition("/")[2] for line in read(tmp_path / "r.jsonl")]
    assert names == ["live.png", "walk.avi"][: 1 + takes_video]


def test_videos_stay_where_they_were_put(vlm, tmp_path):
    viewer = native(vlm)
    video = load_video(clip(tmp_path / "a.avi"))
    messages = [Message("user", ["first:", video, "second:", video])]
    text = render(viewer.model, viewer.processor, messages, Settings())
    marker = "<|vision_start|><|video_pad|><|vision_end|>"
    assert text.replace(marker, "#") == "first:#second:# Answer:"
