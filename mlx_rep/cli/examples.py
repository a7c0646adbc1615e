"""`mlx-rep samples`"""

from importlib.resources import files
from pathlib import Path

from mlx_rep.atomic import replace_file
from mlx_rep.cli.terminal import Output


def write_samples(output: Output) -> int:
    """Put the files that the docs and notebooks use in the current folder."""
    for sample in sorted((files("mlx_rep.cli") / "samples").iterdir(), key=str):
        path = Path(sample.name)
        data = sample.read_bytes()
        if path.exists() and path.read_bytes() != data:
            raise FileExistsError(f"another {path} is here already: use an empty folder")
        replace_file(path, data)
        output.write(f"{path}\n")
    return 0
