"""No command replaces a file that it didn't write, and no write is ever half done."""

import os
import signal
import subprocess
import sys

import pytest

from mlx_rep import Document, Result
from mlx_rep.result.elements import Element
from tests.cli.test_archive import read
from tests.tiny import picture

WRITERS = {
    "table": ("notes.csv", lambda results, scans: ["export", results, "--to"]),
    "review": ("notes.html", lambda results, scans: ["review", results, "--report"]),
    "answer": ("notes.html", lambda results, scans: ["--report"]),
    "reading": (
        "notes.html",
        lambda results, scans: ["read", scans / "page1.png", "--no-check-page", "--report"],
    ),
}


@pytest.fixture(params=WRITERS)
def writer(request, cli, results, scans, tmp_path):
    """A path, and a command that writes it."""
    name, flags = WRITERS[request.param]
    path = tmp_path / name
    return path, lambda *more: cli(*flags(results, scans), path, *more)


def test_only_a_file_that_is_as_we_wrote_it_is_replaced_unasked(writer, cli, results):
    path, write = writer
    path.write_text("mine")
    status, _, err = write()
    assert (status, path.read_text()) == (2, "mine") and "--overwrite" in err
    assert write("--overwrite")[0] == 0 and path.read_bytes() != b"mine"
    cli("correct", results, "page1.png", "--text", "Other words")
    assert write()[0] == 0
    path.write_bytes(edited := b"my note" + path.read_bytes())
    assert (write()[0], path.read_bytes()) == (2, edited)


def test_a_link_is_followed_and_the_mode_is_kept(writer, tmp_path):
    path, write = writer
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o640)
    path.symlink_to(target)
    assert write("--overwrite")[0] == 0
    assert path.is_symlink() and target.read_bytes() != b"old"
    assert target.stat().st_mode & 0o777 == 0o640


def test_overwrite_with_nothing_to_write_is_an_error(cli, results):
    assert "--overwrite needs --report" in cli("review", results, "--overwrite")[2]


def test_a_kill_in_mid_write_leaves_the_old_file_and_the_next_write_clears_up(tmp_path):
    (path := tmp_path / "a.md").write_text("old")
    program = (
        "import os, pathlib, sys; from mlx_rep.atomic import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as file:\n"
        "    file.write(b'half'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "old"
    Document([Result(elements=[Element("text", "new")])]).save(path)
    assert (os.listdir(tmp_path), path.read_text()) == (["a.md"], "new\n")  # noqa: PTH208


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.md").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*a\.md"):
        Document([Result(elements=[Element("text", "new")])]).save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_correction_outlives_a_change_of_its_picture(cli, again, results, scans):
    def reviewed():
        return "changed:" in cli("review", results)[1]

    cli("correct", results, "page1.png", "--text", "My own words")
    picture(77).save(scans / "page1.png")
    assert "page1.png has changed since you corrected it" in again()[2]
    again("--redo", "doubtful")
    assert read(results)[0]["text"] == "My own words" and reviewed()
    cli("export", results, "--sidecar", "txt")
    assert (scans / "page1.txt").read_text() == "My own words\n"
    cli("accept", results, "page1.png")
    assert "has changed" not in again()[2] and not reviewed()
    assert "1 done," in again("--redo", "page1.png")[2]


def test_a_file_that_is_registered_without_its_source_is_not_replaced(cli, results, scans):
    cli("export", results, "--sidecar", "txt")
    register = results.with_name(f".{results.name}.exported")
    digests = [line.split()[0] for line in register.read_text().splitlines() if line]
    register.write_text("\n".join(digests) + "\n")
    text = (scans / "page1.txt").read_text()
    cli("correct", results, "page1.png", "--text", text + " and more")
    status, _, err = cli("export", results, "--sidecar", "txt")
    assert (status, (scans / "page1.txt").read_text()) == (1, text) and "2 sidecars written" in err


def test_the_top_help_is_a_screen_that_says_what_each_command_does(cli, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    with pytest.raises(SystemExit):
        cli("--help")
    lines = capsys.readouterr().out.splitlines()
    described = {line.split()[0] for line in lines if line.endswith(".") and line[0] == " "}
    assert {"read", "serve", "review", "accept", "correct", "export", "samples"} <= described
    assert len(lines) <= 40
