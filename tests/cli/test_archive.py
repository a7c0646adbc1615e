"""Review, redo, export, and what may happen to files during a run."""

import csv
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import mlx.core as mx
import pytest

import mlx_rep
from mlx_rep.inputs.documents import expand
from tests.reading.sheets import FIRST, sheet
from tests.tiny import picture

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "released" / "results.jsonl"


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rewrite(path, *changes):
    lines = (line | change for line, change in zip(read(path), changes))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_python_resumes_what_the_command_line_began(vlm, scans, results):
    picture(7).save(scans / "page7.png")
    got = list(vlm.generate_each("Describe this image.", scans, output=results, max_tokens=5))
    assert [result.text for result in got] == [line["text"] for line in read(results)]
    assert [bool(result.tokens) for result in got] == [False, False, True, False]


def renamed_over(path):
    shutil.copy(path, copy := path.with_suffix(".tmp"))
    copy.replace(path)


@pytest.mark.parametrize("meddle", [renamed_over, Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_results_file_that_is_replaced_during_a_run_ends_up_whole(vlm, scans, tmp_path, meddle):
    path, texts = tmp_path / "r.jsonl", []
    for result in vlm.generate_each("Hi", scans, output=path, max_tokens=3, batch_size=1):
        texts.append(result.text)
        meddle(path)
    assert [line["text"] for line in read(path)] == texts and len(texts) == 3


def test_a_foreign_file_in_its_place_is_left_alone_and_the_results_are_rescued(
    vlm, scans, tmp_path
):
    path = tmp_path / "r.jsonl"
    with pytest.raises(OSError, match="rescued"):
        for _ in vlm.generate_each("Hi", scans, output=path, max_tokens=3, batch_size=1):
            path.write_text("my notes")
    assert path.read_text() == "my notes"
    assert len(read(next(tmp_path.glob("r-rescued-*")))) == 2


@pytest.mark.parametrize(
    "spoil", [lambda p: p.symlink_to("gone"), lambda p: p.write_bytes(b"\x89P")]
)
def test_a_picture_that_is_unreadable_for_a_moment_keeps_its_result(scans, results, again, spoil):
    before, away = results.read_bytes(), (path := scans / "page2.png").rename(scans / ".away")
    spoil(path)
    assert "earlier result" in again()[2] and results.read_bytes() == before
    away.replace(path)
    assert "0 done," in again()[2]


def test_other_weights_or_another_dtype_are_another_run(folder, scans, tmp_path):
    model, path = shutil.copytree(folder, tmp_path / "model"), tmp_path / "r.jsonl"

    def run(vlm):
        return list(vlm.generate_each("Hi", scans, output=path, max_tokens=1))

    run(vlm := mlx_rep.load(model))
    run(mlx_rep.load(model))
    vlm.model.language_model.lm_head.weight[900, 3] += 1
    with pytest.raises(ValueError, match="with weights '"):
        run(vlm)
    vlm.model.set_dtype(mx.bfloat16)
    with pytest.raises(ValueError, match="'float32', not 'bfloat16'"):
        run(vlm)


@pytest.mark.parametrize("mode", [0, 0o444])
def test_a_shut_folder_is_one_failure(mode):
    with tempfile.TemporaryDirectory() as name:
        (shut := Path(name, "a")).mkdir()
        for path in (shut / "1.png", Path(name, "b.png")):
            path.touch()
        Path(name).chmod(0o755)
        shut.chmod(mode)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Nothing is shut to root.
        try:
            assert [path.name for path in expand(name)] == ["a", "b.png"]
        finally:
            os.seteuid(user)
            shut.chmod(0o755)


def test_pages_that_a_changed_file_lacks_go_even_if_none_is_read(scans, results, again):
    picture().save(scans / "z.pdf", save_all=True, append_images=[picture(1)])
    again()
    picture().save(scans / "z.pdf")
    again("--pages", "2")
    assert [(line["page"], bool(line["error"])) for line in read(results)[3:]] == [(None, True)]


def test_output_may_be_stdout_and_a_misleading_name_is_told_of(cli, scans, tmp_path):
    assert len(cli("--each", scans, "--output", "/dev/stdout")[1].splitlines()) == 3
    assert "mlx-rep export" in cli("--each", scans, "--output", tmp_path / "x.csv")[2]
    assert "mlx-rep read" in cli("--each", scans, "--output", tmp_path / "x.md")[2]


def test_review_lists_the_worst_first_and_a_redo_reads_only_those(cli, scans, results, again):
    rewrite(results, {"doubts": []}, {}, {"error": "bad \x1b[2J", "doubts": []})
    report = results.with_suffix(".html")
    listed = cli("review", results, "--report", report)[1].splitlines()
    assert listed[::2] == [str(scans / "page10.png"), str(scans / "page2.png")]
    assert "\x1b" not in listed[1] and report.read_text().count("<img") == 2

    redo = "--redo", "doubtful", "--max-tokens", "7"
    assert "2 done" in again(*redo)[2] and "0 done," in again(*redo)[2]
    redone = results.read_bytes()
    assert [line["run"]["settings"]["max_tokens"] for line in read(results)] == [5, 7, 7]
    assert again()[0] == 0 and results.read_bytes() == redone


def test_a_redo_that_fails_leaves_the_earlier_result(vlm, scans, results):
    def failing(tokens, logits):
        raise RuntimeError("no luck")

    before, redo = results.read_bytes(), {"output": results, "redo": "doubtful"}
    with pytest.warns(UserWarning, match="no luck|earlier result is kept"):
        got = list(vlm.generate_each("Hi", scans, logits_processors=[failing], **redo))
    assert [result.text for result in got] == [line["text"] for line in read(results)]
    assert results.read_bytes() == before


def test_a_prediction_serves_every_page_and_changes_no_text(cli, scans, tmp_path):
    def lines(*flags):
        _, out, err = cli("--each", scans, "--max-tokens", 30, "--verbose", *flags)
        passes = sum(map(int, re.findall(r"(\d+) passes", err)))
        return [json.loads(line)["text"] for line in out.splitlines()], passes

    texts, passes = lines()
    (path := tmp_path / "expected.txt").write_text("\n".join(texts), "utf-8")
    drafted, fewer = lines("--predicted", path, "--batch-size", 1)
    assert drafted == texts and fewer < passes / 2


def test_samples_replace_no_other_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("samples")[:2] == cli("samples")[:2] == (0, "contents.pdf\nreceipt.jpg\nsign.png\n")
    Path("sign.png").write_text("mine")
    assert cli("samples")[0] == 2 and Path("sign.png").read_text() == "mine"


def test_a_csv_is_for_excel_and_no_cell_is_a_formula(cli, results, tmp_path):
    rewrite(results, {"text": "=1+1"}, {"text": " -é\n2"}, {"text": "@x"})
    cli("export", results, "--to", path := tmp_path / "r.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfsource,")
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'=1+1", "'-é\n2", "'@x"]


def test_sidecars_replace_only_our_own_files_and_are_never_shared(cli, scans, results, again):
    picture().save(scans / "page1.jpg")
    again()
    (scans / "page2.txt").write_text("mine")
    status, _, err = cli("export", results, "--sidecar", "txt")
    assert status == 1 and "shares its name" in err
    rewrite(results, *({"text": text} for text in "abcd"))
    cli("export", results, "--sidecar", "txt")
    assert {path.name: path.read_text() for path in scans.glob("*.txt")} == {
        "page1.jpg.txt": "a\n", "page1.png.txt": "b\n", "page2.txt": "mine", "page10.txt": "d\n",
    }  # fmt: skip
    assert cli("export", results, "--sidecar", "txt", "--overwrite")[0] == 0
    assert (scans / "page2.txt").read_text() == "c\n"


def test_a_released_results_file_resumes_and_is_reviewed_redone_and_exported(cli, folder, tmp_path):
    (scans := tmp_path / "old").mkdir()
    picture(1).save(scans / "a.ppm")
    picture(2).save(scans / "b.ppm")
    (scans / "c.png").touch()
    text = RELEASED.read_text().replace("SCANS", str(scans)).replace("MODEL", str(folder))
    (path := tmp_path / "r.jsonl").write_text(text)
    before = read(path)
    flags = "--each", scans, "--output", path, "--stop", *before[0]["run"]["settings"]["stop"]

    assert "0 done, 1 failed" in cli(*flags)[2] and read(path)[:2] == before[:2]
    assert cli("review", path)[1].splitlines()[::2] == [str(scans / "c.png"), str(scans / "b.ppm")]
    cli(*flags, "--redo", "doubtful", "--max-tokens", "6")
    assert read(path)[0] == before[0] and read(path)[1]["generation_tokens"] == 6
    cli("export", path, "--sidecar", "txt")
    assert (scans / "a.txt").read_text() == before[0]["text"].strip() + "\n"


def test_read_mirrors_folders_gives_each_input_a_name_and_resumes(cli, tmp_path):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for name in ("a.pdf", "a.png", "sub/a.pdf"):
        sheet((100, FIRST)).save(tmp_path / "in" / name)
    flags = "read", tmp_path / "in", "--to", tmp_path / "out", "--output", tmp_path / "r.jsonl"
    assert cli(*flags)[0] == 0
    written = {p: p.read_text() for p in (tmp_path / "out").rglob("*.md")}
    assert {str(p.relative_to(tmp_path / "out")) for p in written} == {
        "a.pdf.md",
        "a.png.md",
        "sub/a.md",
    }
    shutil.rmtree(tmp_path / "out")
    assert "3 done earlier" in cli(*flags)[2] and {p: p.read_text() for p in written} == written
    assert cli("read", tmp_path / "in" / "a.png")[1] == written[tmp_path / "out" / "a.png.md"]
    (tmp_path / "out" / "a.png.md").write_text("corrected by its owner")
    status, _, err = cli(*flags)
    assert status == 2 and "--overwrite" in err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["paper.pdf"], "mlx-rep read paper.pdf"),
        (["--audio", "a.mp3"], "unsupported"),
        (["--each", ".", "--redo", "doubtful"], "--redo needs --output"),
        (["export", "r.jsonl"], "--to FILE.csv or --sidecar"),
        (["review", "absent.jsonl"], "absent.jsonl"),
        (["--json-schema", '{"type": "nonsense"}'], "can't be compiled"),
    ],
)
def test_a_mistake_says_what_to_write(cli, flags, advice):
    status, _, err = cli(*flags)
    assert status == 2 and advice in err


def test_a_byte_that_is_not_utf_8_does_not_end_a_chat(cli):
    status, out, err = cli("--chat", stdin=b"caf\xe9\nHi\n")
    assert (status, out) == (0, cli("--chat", stdin=b"Hi\n")[1]) and "not sent" in err
