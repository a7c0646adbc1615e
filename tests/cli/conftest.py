import io

import pytest

from mlx_rep.cli.main import main


@pytest.fixture
def cli(folder, capsys, monkeypatch):
    """Run the command line in this process, on the tiny model: (status, stdout, stderr)."""

    def run(*flags, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        status = main(["--model", str(folder), "--max-tokens", "5", *map(str, flags)])
        return status, *capsys.readouterr()

    return run
