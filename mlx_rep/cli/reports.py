"""`--report`"""

from pathlib import Path

from mlx_rep.report.html import in_pieces
from mlx_rep.result.display import Drawable


def write_report(value: Drawable, name: str) -> None:
    with Path(name).open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(in_pieces(value))
