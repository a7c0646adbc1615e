import fcntl
import json
import resource
import signal

import pytest

from benchmarks.crashes import outcomes, run_with_kills
from tests.tiny import picture

pytestmark = pytest.mark.slow


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_without_output_the_lines_go_to_stdout_and_a_failure_does_not_end_the_run(cli, scans, vlm):
    (scans / "page3.png").write_bytes(b"")
    (scans / "notes.txt").write_text("skip")
    status, out, err = cli("--each", scans, "--prompt", "Hi")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["source"] for line in lines] == [
        str(scans / f"page{n}.png") for n in (1, 2, 3, 10)
    ]
    assert lines[3]["text"] == vlm.generate("Hi", picture(10), max_tokens=5).text
    assert (status, lines[0]["format"], lines[0]["error"]) == (1, 1, None)
    assert "empty" in lines[2]["error"] and "page3.png" in err
    assert (
        "3 done, 1 failed, 0 looped, 0 rewound, 3 cut" in err.splitlines()[-1]
        and "1 skipped" in err
    )


def test_a_rerun_retries_failures_and_changed_files_only(scans, results, again):
    before = read(results)
    (scans / "page3.png").write_bytes(b"")
    assert again()[0] == again()[0] == 1
    picture(3).save(scans / "page3.png")
    picture(4).save(scans / "page1.png")
    status, _, err = again()
    after = read(results)
    assert status == 0 and "2 done" in err and "2 done earlier" in err
    assert len(after) == 4 and after[1::2] == before[1:] and after[0]["text"] != before[0]["text"]


def test_a_pdf_that_shrank_loses_its_old_pages(scans, results, again):
    picture().save(scans / "z.pdf", save_all=True, append_images=[picture(1)])
    again()
    picture().save(scans / "z.pdf")
    again()
    assert [line["page"] for line in read(results)] == [None, None, None, 1]


@pytest.mark.parametrize(
    ("damage", "redone"),
    [
        pytest.param(lambda data: data[:-40], 1, id="torn"),
        pytest.param(lambda data: data[:-40] + b"\0" * 40, 1, id="torn by a power cut"),
        pytest.param(lambda data: data[:5], 3, id="torn first line"),
        pytest.param(lambda data: data[:-1], 0, id="no last newline"),
        pytest.param(
            lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"), 0, id="editor"
        ),
        pytest.param(lambda data: data.decode().encode("utf-16"), 0, id="utf-16"),
    ],
)
def test_a_damaged_or_resaved_file_resumes(results, again, damage, redone):
    whole = results.read_bytes()
    results.write_bytes(damage(whole))
    status, _, err = again()
    assert (status, results.read_bytes()) == (0, whole)
    assert f": {redone} done," in err


def test_a_last_line_that_an_edit_broke_is_not_taken_for_a_torn_one(results, again):
    results.write_bytes(edited := results.read_bytes()[:-2] + b",}\n")
    status, _, err = again()
    assert (status, results.read_bytes()) == (2, edited) and "line 3" in err


@pytest.mark.parametrize(
    ("flags", "edit", "cause"),
    [
        (["--prompt", "Other"], bytes, "with prompt"),
        (["--model", "other/model"], bytes, "with model"),
        (["--repetition-penalty", "1.2"], bytes, "repetition_penalty 1.1, not 1.2"),
        ([], lambda _: b"my notes", "line 1 is not a result: it is not JSON at column 1"),
        ([], lambda _: b'{"a": 1}\n', "line 1 is not a result: it lacks the key 'format'"),
        ([], lambda data: data.replace(b'"rewinds": 0', b'"rewinds": "0"'), "'rewinds' has the"),
        ([], lambda data: data[:50] + b"\n" + data, "line 1 is not a result"),
        ([], lambda data: data.replace(b'"format": 1', b'"format": 2'), "newer"),
    ],
)
def test_a_foreign_file_is_refused_and_left_alone(results, again, flags, edit, cause):
    results.write_bytes(data := edit(results.read_bytes()))
    status, _, err = again(*flags)
    assert (status, results.read_bytes()) == (2, data)
    assert cause in err


def test_a_file_in_use_is_refused(results, again):
    with results.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        status, _, err = again()
    assert status == 2 and "in use by another run" in err


def test_a_write_that_fails_loses_no_earlier_line(scans, results, again):
    picture().save(scans / "page11.png")
    before, limits = results.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, limits[1]))
    try:
        status, _, err = again()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (status, results.read_bytes()) == (2, before)
    assert "cannot write" in err


def test_killed_runs_with_changing_ranks_end_as_an_unbroken_one(cli, folder, scans, tmp_path):
    for number in range(20, 60):
        picture(number).save(scans / f"page{number}.png")
    flags = ["--each", str(scans), "--temperature", "1", "--seed", "1", "--max-tokens", "5"]
    cli(*flags, "--output", unbroken := tmp_path / "unbroken.jsonl")
    kills = run_with_kills(
        ["--model", str(folder), *flags], broken := tmp_path / "broken.jsonl", [2, 1, 2], 8
    )
    assert kills == 2
    assert outcomes(broken) == outcomes(unbroken)
