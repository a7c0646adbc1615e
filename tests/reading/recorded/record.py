"""Store the default reader's answer for each PDF here that has none: `python -m <this module>`."""

import mlx_rep  # isort: skip  (first, so that MLX gets the fast BLAS)

from pathlib import Path

from mlx_rep.settings import DEFAULT_READER

if __name__ == "__main__":
    vlm = mlx_rep.load(DEFAULT_READER)
    for pdf in sorted(Path(__file__).parent.glob("*.pdf")):
        if not (answer := pdf.with_suffix(".doctags")).exists():
            (page,) = vlm.read(pdf, text_layer="off", check_page=False).pages
            answer.write_text(page.text, "utf-8")
