"""Pages on every core, and a model that is loaded only when it is needed."""

import os
import signal
import subprocess
import sys

import pytest

import mlx_rep
from mlx_rep.runs.processes import in_processes
from tests.reading.pdfs import pdf_of, write
from tests.reading.sheets import FIRST, sheet

pytestmark = pytest.mark.slow

TEXTS = [f"Boat {name} came in on the evening tide." for name in "ABCDEF"]
SCRIPT = """import sys, mlx_rep
print("began")
print(mlx_rep.read(sys.argv[1], workers=2).markdown)
print(mlx_rep.read(sys.argv[1], pages="1").markdown)
print(sorted({"mlx_vlm", "transformers"} & sys.modules.keys()))
"""


@pytest.fixture
def path(tmp_path):
    pages = ([write(120 + 40 * n, text)] for n, text in enumerate(TEXTS))
    (path := tmp_path / "a.pdf").write_bytes(pdf_of(*pages))
    return path


def test_a_script_needs_no_guard_and_no_model_library(path):
    (script := path.with_name("script.py")).write_text(SCRIPT)
    said = subprocess.check_output([sys.executable, script, path], text=True)
    assert list(filter(None, said.splitlines())) == ["began", *TEXTS, TEXTS[0], "[]"]


def test_a_job_that_ends_its_process_fails_alone():
    harmless = signal.SIGCONT
    jobs = [harmless, signal.SIGKILL, harmless, harmless]
    assert sorted(in_processes(_signalled, jobs, 2)) == [(0, 1), (1, None), (2, 1), (3, 1)]


def _signalled(number):
    os.kill(os.getpid(), number)
    return 1


def test_the_model_is_loaded_by_the_first_page_that_needs_it(path, tmp_path):
    (model := tmp_path / "empty").mkdir()
    assert mlx_rep.read(path, model=model).markdown.split() == " ".join(TEXTS).split()
    with pytest.raises((ValueError, OSError), match="empty"):
        mlx_rep.read(sheet((100, FIRST)), model=model)
