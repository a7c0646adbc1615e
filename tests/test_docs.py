import json
import re
import shlex
import shutil
from pathlib import Path

import mlx.core as mx
import nbformat
import pytest
from mlx.utils import tree_flatten
from mlx_lm.models import llama
from nbclient import NotebookClient

import mlx_rep
from mlx_rep.cli.main import main
from mlx_rep.settings import PRESETS
from tests import tiny
from tests.flag_reference import reference

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
WITHOUT_A_MODEL = ("review", "accept", "correct", "export", "samples")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def localise(folder, tmp_path, monkeypatch):
    """Gives the snippets the files that they name, short answers, and tiny models for real ones."""
    text_model = shutil.copytree(folder, tmp_path / "text-model")
    config = tiny.TEXT | {"model_type": "llama", "vocab_size": 49280}
    (text_model / "config.json").write_text(json.dumps(config))
    weights = tree_flatten(llama.Model(llama.ModelArgs(**config)).parameters())
    mx.save_safetensors(str(text_model / "model.safetensors"), dict(weights))
    for seed, name in enumerate(
        ["scans/1.png", "scans/book.pdf", "photos/beach.jpg", "photos/harbour.jpg"]
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tiny.picture(seed).save(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    main(["samples"])
    Path("receipts").mkdir()
    shutil.copy("receipt.jpg", "receipts")
    monkeypatch.setattr("mlx_rep.runs.extract.DEFAULT_MODEL", folder)
    monkeypatch.setattr(mlx_rep.Settings, "max_tokens", 8)
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = 96  # Which is as far as `read` goes.
    short = shutil.copytree(folder, tmp_path / "short")
    (short / "config.json").write_text(json.dumps(config))

    def swap(code):
        code = re.sub(r"HuggingFaceTB/SmolLM[\w-]+", str(text_model), code)
        return re.sub(
            r"(HuggingFaceTB|ibm-granite|docling-project)/[\w-]+",
            str(short if "read" in code else folder),
            code,
        )

    return swap


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_snippets_run(page, localise, capsys):
    names = {}
    capsys.readouterr()
    for code in blocks(page, "python"):
        exec(localise(code), names)
    assert capsys.readouterr().out


def commands(page):
    lines = re.sub(r"\\?\n +", " ", "".join(blocks(page, "sh")))
    return re.findall(r"(?m)^(?:mlx-rep|python -m mlx_rep.generate) (.*)", lines)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda p: p.name)
def test_command_lines_run(page, localise, folder):
    for line in commands(page):
        flags = shlex.split(localise(line), comments=True)
        model = [] if flags[0] in WITHOUT_A_MODEL else ["--model", str(folder)]
        model += ["--max-tokens", "8"] * (flags[0] == "read")
        assert main([*flags, *model]) == 0


def test_the_flag_reference_equals_settings():
    assert (ROOT / "docs/flags.md").read_text("utf-8") == reference()


def test_the_docs_offer_every_public_name_and_state_every_preset():
    api, settings = ((ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("api", "settings"))
    assert [name for name in mlx_rep.__all__ if not re.search(rf"`{name}\b", api)] == []
    for name, fields in PRESETS.items():
        assert f"| `{name}` | " + ", ".join(f"`{k}={v}`" for k, v in fields.items()) in settings


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_each_benchmark_is_in_the_docs_and_no_other():
    docs = "".join(
        (ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("benchmarks", "study")
    )
    listed = re.findall(
        r"`(\w+)`(?=[\w`, ]* \|)", docs.partition("More to run")[2].split("# The study")[0]
    )
    scripts = {p.stem for p in ROOT.glob("benchmarks/*.py") if '"__main__"' in p.read_text()}
    assert {*re.findall(r"-m benchmarks\.(\w+)", docs), *listed} - {"benchmarks"} == scripts


def test_the_version_is_the_changelogs_latest(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    latest = re.search(r"## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))[1]
    assert capsys.readouterr().out == f"mlx-rep {latest}\n"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda p: p.name)
def test_notebooks_are_small_and_have_been_run(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert path.stat().st_size < 10**6
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))


def test_the_quickest_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOKS[0], 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert "67 image tokens" in str(notebook.cells[2].outputs)
