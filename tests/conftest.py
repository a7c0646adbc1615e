import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests import tiny

# A GPU would multiply float32 with 10 bits of precision, and the tests compare logits closely.
os.environ["MLX_ENABLE_TF32"] = "0"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A tiny random idefics3 checkpoint with SmolVLM's real processor."""
    return tiny.save_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def vlm(folder):
    return mlx_rep.load(folder)


@pytest.fixture(scope="session")
def reader(folder):
    """The tiny model, with the token by which DocTags are recognised."""
    return tiny.with_token(folder, "<doctag>")


@pytest.fixture(scope="session")
def framed_folder(folder, tmp_path_factory):
    shutil.copytree(folder, own := tmp_path_factory.mktemp("video"), dirs_exist_ok=True)
    config = own / "preprocessor_config.json"
    sampling = {"fps": 1, "max_frames": 64, "video_size": {"longest_edge": 32}}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"video_sampling": sampling}))
    return own


@pytest.fixture(scope="session")
def smol():
    return mlx_rep.load(tiny.SMOL, dtype="float32")


@pytest.fixture(params=tiny.FAMILIES)
def family(request):
    return tiny.family(request.param)


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="rewrite the recorded pages' Markdown")
