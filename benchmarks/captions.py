"""How often a schema's fields are right on drawn pictures, and whether doubts find the rest."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import json
import random
import re
import sys

from PIL import Image, ImageDraw, ImageFont

from benchmarks.stored import with_stored_embeddings
from benchmarks.timing import header, row

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
COLOURS = ["red", "green", "blue", "yellow"]
SHAPES = ["circle", "square", "triangle"]
FIELDS = {
    "count": {
        "type": "integer",
        "minimum": 0,
        "maximum": 9,
        "description": "How many shapes there are.",
    },
    "colour": {"enum": COLOURS, "description": "The colour of the shapes."},
    "shape": {"enum": SHAPES, "description": "What kind of shape they are."},
    "has_text": {"type": "boolean", "description": "Whether a word is written in the picture."},
}
SCHEMA = {
    "type": "object",
    "properties": FIELDS,
    "required": [*FIELDS],
    "additionalProperties": False,
}


def drawn(seed: int) -> tuple[Image.Image, dict]:
    rng = random.Random(seed)
    truth = {"count": rng.randint(1, 5), "colour": rng.choice(COLOURS), "shape": rng.choice(SHAPES)}
    truth["has_text"] = rng.random() < 0.5
    picture = Image.new("RGB", (512, 512), rng.choice(["white", "lightgrey", "black"]))
    pen = ImageDraw.Draw(picture)
    for place in rng.sample(range(9), truth["count"]):
        circle = 100 + 156 * (place % 3), 75 + 135 * (place // 3), rng.randint(35, 60)
        sides = {"circle": 64, "square": 4, "triangle": 3}[truth["shape"]]
        pen.regular_polygon(circle, sides, fill=truth["colour"])
    if truth["has_text"]:
        pen.text(
            (170, 440), rng.choice(["HARBOUR", "OPEN", "Tides"]), "grey", ImageFont.load_default(44)
        )
    return picture, truth


def judged(vlm: mlx_rep.VLM, count: int, schema_in_prompt: bool) -> list[tuple[str, bool, float]]:
    """Each field's name, whether it is right, and the chance that the model gave it."""
    pictures, truths = zip(*map(drawn, range(count)))
    settings = {"json_schema": SCHEMA, "schema_in_prompt": schema_in_prompt, "field_confidence": 1}
    results = vlm.generate_each(
        "Describe this image.", pictures, preset="caption", max_image_size=512, **settings
    )
    fields = []
    for result, truth in zip(results, truths):
        said = " ".join(doubt.message for doubt in result.doubts)
        chances = {n: int(p) / 100 for n, p in re.findall(r"unsure of (\w+):.*?(\d+)%", said)}
        answer = json.loads(result.text)
        fields += [(name, answer[name] == truth[name], chances.get(name, 1)) for name in FIELDS]
    return fields


def share(flags: list[bool]) -> str:
    return f"{sum(flags) / max(len(flags), 1):.0%} of {len(flags)}"


def main(count: int) -> None:
    vlm = with_stored_embeddings(MODEL)
    for schema_in_prompt in (True, False):
        fields = judged(vlm, count, schema_in_prompt)
        header(f"Right, with schema_in_prompt={schema_in_prompt}", [*FIELDS, "All"])
        by_name = ([right for other, right, _ in fields if other == name] for name in FIELDS)
        row(*map(share, by_name), share([right for _, right, _ in fields]))
        header("Wrong", ["field_confidence", "Doubted", "Not doubted"])
        for least in (0.5, 0.6, 0.7, 0.8, 0.9):
            doubted = [not right for _, right, chance in fields if chance < least]
            row(least, share(doubted), share([not right for _, right, c in fields if c >= least]))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
