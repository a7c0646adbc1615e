import json
from pathlib import Path

from tests.released.record import answers


def test_the_released_answers_come_out_the_same(vlm):
    assert answers(vlm) == json.loads(Path(__file__).with_name("answers.json").read_text())
