import io
from functools import cache

import pytest

from mlx_rep.cli.main import main
from mlx_rep.models.loading import load_pair
from mlx_rep.models.origin import Origin
from tests.tiny import picture

load_once = cache(load_pair)


@pytest.fixture(autouse=True)
def shared_weights(folder, monkeypatch):
    """Loading the tiny model is most of a command's time. Any other is loaded each time."""

    def load(origin, trust_remote_code):
        is_shared = origin == Origin(str(folder)) and not trust_remote_code
        return (load_once if is_shared else load_pair)(origin, trust_remote_code)

    monkeypatch.setattr("mlx_rep.models.loading.load_pair", load)


@pytest.fixture
def cli(folder, capsys, monkeypatch):
    """Run the command line in this process, on the tiny model: (status, stdout, stderr)."""

    def run(*flags, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        name, model = flags[:1] == ("read",), ["--model", folder, "--max-tokens", "5"]
        has_model = flags[:1] not in [
            (n,) for n in ("review", "accept", "correct", "export", "samples")
        ]
        status = main(list(map(str, [*flags[:name], *model * has_model, *flags[name:]])))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def scans(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for number in (1, 2, 10):
        picture(number).save(folder / f"page{number}.png")
    return folder


@pytest.fixture
def results(cli, scans, tmp_path):
    cli("--each", scans, "--output", path := tmp_path / "results.jsonl")
    return path


@pytest.fixture
def again(cli, scans, results):
    return lambda *flags: cli("--each", scans, "--output", results, *flags)
