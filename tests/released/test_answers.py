import json
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_rep
from tests.released.record import answers

pytestmark = pytest.mark.slow


def test_the_released_answers_come_out_the_same(folder):
    # They were recorded on a CPU. On a GPU, a seed can draw other tokens.
    with mx.stream(mx.cpu):
        assert answers(mlx_rep.load(folder, cache_size=0)) == json.loads(
            Path(__file__).with_name("answers.json").read_text()
        )
