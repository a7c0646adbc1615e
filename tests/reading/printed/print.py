"""Print each HTML file here with Chromium and with LibreOffice."""

import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TAGGED = 'pdf:writer_pdf_Export:{"UseTaggedPDF":{"type":"boolean","value":"true"}}'
ONLY_IN_A_BROWSER = {"newsletter"}  # LibreOffice has no columns in HTML.


def with_chromium(source):
    """Without tags, so that the layout rests on the words' places alone."""
    flags = ["--headless", "--no-pdf-header-footer", "--disable-pdf-tagging"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    target = HERE / f"{source.stem}-chromium.pdf"
    subprocess.run(["chromium", *flags, f"--print-to-pdf={target}", source], check=True)


def with_libreoffice(source):
    flags = ["--headless", "--infilter=HTML (StarWriter)", "--convert-to", TAGGED]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["soffice", *flags, "--outdir", folder, source], check=True)
        printed = Path(folder, f"{source.stem}.pdf").read_bytes()
    (HERE / f"{source.stem}-libreoffice.pdf").write_bytes(printed)


if __name__ == "__main__":
    for source in sorted(HERE.glob("*.html")):
        with_chromium(source)
        if source.stem not in ONLY_IN_A_BROWSER:
            with_libreoffice(source)
