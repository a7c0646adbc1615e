"""A file that we wrote is replaced only by a reading of its source that is at least as whole."""

import errno
import fcntl
import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

import mlx_rep
from mlx_rep.cli.arguments import read_parser
from mlx_rep.inputs.documents import PageRanges, pages_of
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.options import Options, reading_settings
from mlx_rep.runs import survey
from mlx_rep.settings import DEFAULT_READER, FIELDS, Settings
from tests.cli.test_archive import RELEASED, read, rewrite
from tests.tiny import SIGN, picture

QUICK = "--no-check-page", "--dpi", "72"


def book(path, pages=3, seed=0):
    path.parent.mkdir(exist_ok=True)
    first, *rest = (picture(10 * seed + page) for page in range(pages))
    first.save(path, save_all=True, append_images=rest)
    return path


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book(Path("in/b.pdf"))
    return tmp_path


@pytest.fixture
def reads(cli, here):
    return lambda *flags: cli("read", *flags, "--to", "md", *QUICK)


def markdown():
    return Path("md/b.md").read_text()


def test_another_file_of_the_same_name_does_not_replace_it(reads):
    reads("in")
    before = markdown()
    book(Path("other/b.pdf"), seed=1)
    status, _, err = reads("other")
    assert (status, markdown()) == (2, before) and "another file's reading" in err
    assert reads("other", "--overwrite")[0] == 0 and markdown() != before


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--pages", "2"), ("--max-tokens", "2"), ("--max-tokens", "0")])
def test_fewer_pages_or_shorter_ones_do_not_replace_it(reads, flags):
    reads("in")
    before = markdown()
    status, _, err = reads("in", *flags)
    assert status and "--overwrite" in err and markdown() == before
    assert reads("in", "--max-tokens", "9")[0] == 0 and len(markdown()) > len(before)


def test_a_damaged_file_does_not_replace_it_and_a_changed_one_does(reads):
    reads("in", "--output", "r.jsonl")
    before = markdown()
    Path("in/b.pdf").write_bytes(b"%PDF-broken")
    assert (reads("in", "--output", "r.jsonl")[0], markdown()) == (1, before)
    book(Path("in/b.pdf"), pages=2, seed=1)
    assert reads("in", "--output", "r.jsonl")[0] == 0 and markdown() != before


@pytest.mark.parametrize("is_read_first", [False, True])
def test_lines_of_generate_and_of_read_make_one_whole_markdown(cli, reads, is_read_first):
    each, output = ("--each", "in", "--dpi", "72"), ("--output", "r.jsonl")
    reads("in", *output) if is_read_first else cli(*each, *output)
    rewrite(Path("r.jsonl"), {"doubts": []}, {}, {"doubts": []})
    if is_read_first:
        cli(*each, *output, "--redo", "doubtful", "--max-tokens", "9")
    reads("in", *output, "--overwrite", *() if is_read_first else ("--redo", "doubtful"))
    words = [re.findall(r"[A-Za-z]+", line["text"])[-1] for line in read(Path("r.jsonl"))]
    assert len(words) == 3 and all(word in markdown() for word in words)


def test_half_a_book_is_marked_and_a_changed_one_is_not_written(cli, reads):
    cli("read", "in", "--output", "r.jsonl", "--pages", "1", *QUICK)
    export, redo = (
        ("export", "r.jsonl", "--sidecar", "txt"),
        ("in", "--output", "r.jsonl", "--redo", "doubtful"),
    )
    assert cli(*export)[0] == reads(*redo)[0] == 1
    assert all("Page 3 was not read" in text for text in (markdown(), Path("in/b.txt").read_text()))
    shutil.rmtree("md")
    Path("in/b.txt").unlink()
    book(Path("in/b.pdf"), seed=1)
    assert cli(*export)[0] == reads(*redo)[0] == 1
    assert not Path("md/b.md").exists() and not Path("in/b.txt").exists()


@pytest.mark.parametrize("limit", [0, 2])
def test_a_redo_that_is_empty_or_shorter_leaves_the_earlier_text(results, again, limit):
    before = [line["text"] for line in read(results)]
    redo = "--redo", "doubtful", "--max-tokens", limit
    assert "earlier result is kept" in again(*redo)[2] and "0 done," in again(*redo)[2]
    assert [line["text"] for line in read(results)] == before


def test_a_file_keeps_its_name_when_a_namesake_comes(reads):
    reads("in")
    before = markdown()
    picture().save("in/b.png")
    assert reads("in")[0] == 0 and markdown() == before
    assert sorted(path.name for path in Path("md").glob("*.md")) == ["b.md", "b.png.md"]


@pytest.fixture
def released(folder, here):
    (scans := here / "old").mkdir()
    picture(1).save(scans / "a.ppm")
    picture(2).save(scans / "b.ppm")
    text = RELEASED.read_text().replace("SCANS", str(scans)).replace("MODEL", str(folder))
    (path := here / "r.jsonl").write_text(text)
    return path, (
        "--each",
        scans,
        "--output",
        path,
        "--stop",
        *read(path)[0]["run"]["settings"]["stop"],
    )


def test_the_first_releases_lines_give_their_text_as_markdown(reads, released):
    reads("old", "--output", released[0], "--redo", "doubtful")
    assert Path("md/a.md").read_text().strip() == read(released[0])[0]["text"].strip() != ""


def test_the_first_releases_file_refuses_a_setting_that_it_never_had(cli, released):
    status, _, err = cli(*released[1], "--loop-horizon", "99")
    assert status == 2 and "loop_horizon" in err
    rewrite(
        released[0],
        *(
            {"run": line["run"] | {"settings": line["run"]["settings"] | {"stop": []}}}
            for line in read(released[0])
        ),
    )
    status, _, err = cli(*released[1][:4], "--json-schema", '{"type": "boolean"}')
    assert status == 2 and "json_schema" in err and cli(*released[1][:4])[0] == 0


def test_the_second_picture_of_a_heic_with_an_old_line_is_read(cli, released):
    path, flags = released
    picture(1).save(heic := Path("old/a.heic"), save_all=True, append_images=[picture(2)])
    old = {"source": str(heic.absolute()), "sha256": survey.survey(str(heic), None).sha256}
    rewrite(path, old | {"text": "as it was"})
    cli(*flags)
    first, second = [line for line in read(path) if line["source"] == old["source"]]
    assert (first["page"], first["text"], second["page"]) == (1, "as it was", 2)


def test_a_reading_of_the_second_release_resumes_and_gives_every_format(cli, folder, here):
    picture(1).save(source := here / "a.ppm")
    text = RELEASED.with_name("reading.jsonl").read_text()
    Path("r.jsonl").write_text(text.replace("SOURCE", str(source)).replace("MODEL", str(folder)))
    formats = "--format", "md", "--format", "json", "--format", "txt"
    _, _, err = cli(
        "read", source, "--output", "r.jsonl", "--to", "md", "--report", "r.html", *formats
    )
    assert "1 done earlier" in err and Path("md/a.md").read_text() == "## Fees\n\nR&D is due.\n"
    assert json.loads(Path("md/a.json").read_text())["texts"][1]["prov"][0]["bbox"]["t"] > 0
    assert "is due" in Path("r.html").read_text() and "loc_" not in Path("r.html").read_text()


@pytest.mark.parametrize("release", ["third", "fourth"])
def test_a_reading_of_a_later_release_resumes_and_gives_its_markdown(folder, here, release):
    stored = RELEASED.with_name(f"{release}-reading.jsonl")
    source = shutil.copy(SIGN.with_name("contents.pdf"), here)
    text = stored.read_text().replace("SOURCE", source).replace("MODEL", str(folder))
    Path("r.jsonl").write_text(text)
    options = {"model": folder, "max_tokens": 5} if release == "third" else {"effort": "fast"}
    document = mlx_rep.read(source, output="r.jsonl", **options)
    assert document.markdown == stored.with_suffix(".md").read_text("utf-8")
    assert Path("r.jsonl").read_text() == text


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_loses_a_page_or_leaves_a_stale_file_unremarked(cli, reads, seed):
    rng, saved, version = random.Random(seed), ("--output", "r.jsonl", "--page-marks"), 0
    reads("in", *saved, "--pages", "1")
    written_at = {}

    def pages_in(path):
        text = path.read_text() if path.exists() else None
        marks = set(re.findall(r"<!-- page (\d)", text or ""))
        unread = set(re.findall(r"Page (\d) was not read", text or ""))
        return set() if text is None else (marks if path.suffix == ".md" else set("123")) - unread

    for _ in range(10):
        action = rng.choice(["read", "pages", "redo", "export", "change", "damage"])
        if action in ("change", "damage"):
            book(Path("in/b.pdf"), seed=(version := version + 1))
            Path("in/b.pdf").write_bytes(b"%PDF-") if action == "damage" else None
            continue
        path = Path("in/b.txt" if action == "export" else "md/b.md")
        before, old = pages_in(path), path.exists() and path.read_bytes()
        flags = {"pages": ("--pages", rng.choice("123")), "redo": ("--redo", "doubtful")}.get(
            action, ()
        )
        status, *_ = (
            cli("export", "r.jsonl", "--sidecar", "txt")
            if action == "export"
            else reads("in", *saved, *flags)
        )
        written_at[path] = (
            version if path.exists() and path.read_bytes() != old else written_at.get(path, 0)
        )
        assert pages_in(path) >= before
        assert status or written_at[path] == version


def test_a_cell_that_was_interrupted_can_be_run_again(vlm, scans, tmp_path):
    def cell():
        return vlm.generate_each(
            "Hi", scans, output=tmp_path / "r.jsonl", max_tokens=2, batch_size=1
        )

    next(interrupted := cell())
    assert [bool(result.tokens) for result in cell()] == [False, True, True]
    with pytest.raises(ValueError, match="taken over"):
        list(interrupted)


@pytest.mark.parametrize("spelling", ["link", "SCANS"])
def test_a_folder_that_is_spelled_another_way_is_the_same_run(cli, scans, results, spelling):
    other = scans.with_name(spelling)
    other.symlink_to(scans) if spelling == "link" else scans.rename(other)
    assert "0 done," in cli("--each", other, "--output", results)[2] and len(read(results)) == 3


def test_a_resume_reads_no_unchanged_file_and_notices_a_disguised_change(scans, again, monkeypatch):
    digest, hashed = vars(survey)["_digest"], []
    monkeypatch.setattr(survey, "_digest", lambda path: hashed.append(path.name) or digest(path))
    times = (path := scans / "page2.png").stat()
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "1 done," in again()[2] and hashed == ["page2.png"]


def test_a_bundle_is_not_walked(scans, again):
    shutil.copytree(scans, scans.parent / "copy").rename(scans / "My.photoslibrary")
    assert "0 done," in (err := again()[2]) and "1 skipped" in err


def test_a_volume_without_locks_works_and_a_full_sync_is_used(cli, scans, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOTSUP, "not supported")

    synced = []
    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: synced.append(command))
    status, _, err = cli("--each", scans, "--output", tmp_path / "r.jsonl")
    assert status == 0 and "has no locks" in err and synced.count(51) >= 3


LOCKED = Path(__file__).with_name("locked.pdf")  # Its password is "tide".


def test_a_locked_pdf_opens_with_its_password_which_is_never_stored(cli, here):
    flags = "read", LOCKED, "--output", "r.jsonl", "--report", "r.html", *QUICK
    assert "--password" in cli(*flags)[2] and "is wrong" in cli(*flags, "--password", "ebb")[2]
    assert cli(*flags, "--password", "tide")[0] == 0
    assert "tide" not in Path("r.jsonl").read_text() and "<img" in Path("r.html").read_text()


def test_a_password_is_asked_for_once():
    typed = iter(["ebb", "tide"])
    passwords = Passwords(None, lambda _: next(typed))
    for _ in range(2):
        (page,) = pages_of(LOCKED, PageRanges(None), Resolution(72), passwords=passwords)
        assert isinstance(page.picture, Image.Image)


def test_reads_help_is_short_and_shows_the_defaults_that_are_used(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert len(read_parser(shows_all=False).format_help().splitlines()) <= 50
    actions = vars(read_parser())["_actions"]
    shown = {
        a.dest: found[1] for a in actions if (found := re.search(r"\(default: (.*)\)\Z", a.help))
    }
    used = reading_settings(Settings())
    numbers = {n: float(text) for n, text in shown.items() if n in FIELDS and text[-1].isdigit()}
    assert (
        numbers == {name: getattr(used, name) for name in numbers} and "max_tokens" not in numbers
    )
    assert (shown["model"], shown["preset"]) == (DEFAULT_READER, used.preset)
    assert (shown["text_layer"], shown["on_loop"]) == (Options().layer_mode, used.on_loop)
    assert "--trace" not in read_parser().format_help()


def test_the_formats_and_their_defaults_on_stdout(cli, here):
    status, out, _ = cli("read", "in/b.pdf", *QUICK)
    cli("read", "in/b.pdf", "--to", "md", "--format", "md", "--pages", "1-", *QUICK)
    assert (status, out) == (0, markdown())
    assert len(json.loads(cli("read", "in/b.pdf", "--format", "json", *QUICK)[1])["pages"]) == 3
