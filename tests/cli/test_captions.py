"""From a folder of photos to what photo tools read."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from lxml import etree

from tests.cli.test_archive import read, rewrite

FIELDS = {
    "title": {"type": "string"},
    "description": {"type": "string"},
    "people": {"type": "integer"},
    "keywords": {"type": "array", "items": {"type": "string"}},
}
SCHEMA = json.dumps({"type": "object", "properties": FIELDS, "required": [*FIELDS]})
ANSWER = {"title": "Q&A <1> 港", "description": "=Boats", "people": -2, "keywords": ["sea", "a&b"]}
SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
RATED = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{SPACES["rdf"]}">'
    f'<rdf:Description xmlns:xmp="{SPACES["xmp"]}" xmlns:dc="{SPACES["dc"]}" xmp:Rating="4">'
    "<dc:subject><rdf:Bag><rdf:li>mine</rdf:li></rdf:Bag></dc:subject>"
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)


@pytest.fixture
def caption(cli, scans, tmp_path):
    flags = "--output", tmp_path / "c.jsonl", "--json-schema", SCHEMA, "--max-tokens", 24
    return lambda *more: cli("--each", scans, *flags, *more)


@pytest.fixture
def captions(caption, tmp_path):
    caption()
    rewrite(path := tmp_path / "c.jsonl", *[{"text": json.dumps(ANSWER)}] * 3)
    return path


def values(path, name):
    return etree.parse(path).xpath(f"//dc:{name}//rdf:li/text()", namespaces=SPACES)


def test_tables_have_each_field_and_each_skipped_file(cli, caption, captions, scans, tmp_path):
    for name in ("IMG_1.CR3", "page1.txt", ".DS_Store"):
        (scans / name).touch()
    caption()
    assert cli("review", captions)[1].count("skipped: it is a camera's raw file") == 1
    cli("export", captions, "--to", table := tmp_path / "c.csv")
    with table.open(encoding="utf-8-sig", newline="") as file:
        first, _, _, skipped = csv.DictReader(file)
    assert [first[name] for name in FIELDS] == [ANSWER["title"], "'=Boats", "-2", "sea; a&b"]
    assert skipped["source"].endswith("IMG_1.CR3") and "raw file" in skipped["error"]
    cli("export", captions, "--to", table := tmp_path / "c.json")
    assert json.loads(table.read_text("utf-8"))[0]["fields"] == ANSWER


def test_xmp_keeps_what_a_sidecar_held(cli, captions, scans):
    (sidecar := scans / "page1.xmp").write_text(RATED)
    assert cli("export", captions, "--sidecar", "xmp")[0] == 0
    assert values(sidecar, "title") == values(scans / "page2.xmp", "title") == [ANSWER["title"]]
    cli("correct", captions, "page1.png", "--set", 'keywords=["port"]', "--set", "title=7")
    assert cli("export", captions, "--sidecar", "xmp")[0] == 0
    assert (values(sidecar, "subject"), values(sidecar, "title")) == (["mine", "port"], ["7"])
    assert etree.parse(sidecar).xpath("//@xmp:Rating", namespaces=SPACES) == ["4"]


def test_a_title_that_a_person_wrote_stays(cli, captions, scans):
    cli("export", captions, "--sidecar", "xmp")
    sidecar = scans / "page1.xmp"
    sidecar.write_bytes(sidecar.read_bytes().replace(b">=Boats<", b">Mine<"))
    (scans / "page2.xmp").write_text("not XMP")
    status, _, err = cli("export", captions, "--sidecar", "xmp")
    assert (status, values(sidecar, "description")) == (1, ["Mine"]) and "is not XMP" in err
    cli("export", captions, "--sidecar", "xmp", "--overwrite")
    assert values(sidecar, "description") == ["=Boats"]


def test_broken_json_is_no_sidecar(cli, captions, scans):
    rewrite(captions, {"text": '{"title": "cut'}, {})
    assert cli("export", captions, "--sidecar", "json")[0] == 1
    assert [path.name for path in scans.glob("*.json")] == ["page2.json"]


def test_redo_accept_and_correct_end_the_review(cli, caption, captions):
    assert "2 done," in caption("--redo", "page1*", "--max-tokens", "90")[2]
    assert read(captions)[0]["other_answers"][0]["text"] == json.dumps(ANSWER)
    assert "names no file" in caption("--redo", "absent.png")[2]
    assert (
        "follow the run's schema" in cli("correct", captions, "page2.png", "--set", "people=x")[2]
    )
    cli("correct", captions, "page2.png", "--set", "people=3")
    assert json.loads(read(captions)[1]["text"]) == ANSWER | {"people": 3}
    cli("accept", captions, "page1.png", "page10.png")
    before = captions.read_bytes()
    assert cli("review", captions)[1] == "" and "0 done," in caption("--redo", "doubtful")[2]
    assert caption()[0] == 0 and captions.read_bytes() == before


def test_a_path_may_follow_redo_doubtful(cli, scans, results):
    assert cli("read", "--output", results, "--redo", "doubtful", scans, "--no-check-page")[0] == 0


@pytest.mark.slow
def test_a_copy_takes_its_twins_result(cli, scans, tmp_path):
    shutil.copy(scans / "page1.png", scans / "page3.png")
    flags = "--each", scans, "--output", (path := tmp_path / "r.jsonl"), "--temperature", 2
    cli(*flags)
    shutil.copy(scans / "page1.png", scans / "a.png")
    cli(*flags)
    texts = {Path(line["source"]).stem: line["text"] for line in read(path)}
    assert texts["a"] == texts["page1"] == texts["page3"] != texts["page2"]


def test_a_run_that_began_without_the_schema_in_its_prompt_goes_on(caption, tmp_path):
    caption("--no-schema-in-prompt")
    first, *_ = read(path := tmp_path / "c.jsonl")
    del first["run"]["settings"]["schema_in_prompt"]
    path.write_text(json.dumps(first) + "\n")
    assert "2 done," in caption()[2]
    assert read(path)[0] == first


def listed(path, name):
    return etree.parse(path).xpath(f"//*[local-name()='{name}']//rdf:li/text()", namespaces=SPACES)


def test_a_cleared_field_leaves_the_xmp_and_a_persons_own_stays(cli, captions, scans):
    (sidecar := scans / "page1.xmp").write_text(RATED)
    cli("export", captions, "--sidecar", "xmp")
    sidecar.write_bytes(sidecar.read_bytes().replace(b">=Boats<", b">Mine<"))
    cleared = "--set", "title=", "--set", "description=", "--set", "keywords=[]"
    cli("correct", captions, "page1.png", *cleared)
    assert cli("export", captions, "--sidecar", "xmp")[0] == 0
    assert (values(sidecar, "description"), values(sidecar, "subject")) == (["Mine"], ["mine"])
    assert not any(name in sidecar.read_text() for name in (":title", "TagsList", "hierarchical"))


def test_keywords_are_in_each_list_that_photo_tools_read(cli, captions, scans):
    nested = (
        '<lr:hierarchicalSubject xmlns:lr="http://ns.adobe.com/lightroom/1.0/"><rdf:Bag>'
        "<rdf:li>Places|Oslo</rdf:li></rdf:Bag></lr:hierarchicalSubject><dc:subject>"
    )
    (sidecar := scans / "page1.xmp").write_text(RATED.replace("<dc:subject>", nested))
    cli("export", captions, "--sidecar", "xmp")
    cli("correct", captions, "page1.png", "--set", 'keywords=["sea", "24/7"]')
    cli("export", captions, "--sidecar", "xmp")
    assert listed(sidecar, "subject") == ["mine", "sea", "24/7"]
    assert listed(sidecar, "hierarchicalSubject") == ["Places|Oslo", "sea", "24/7"]
    assert listed(sidecar, "TagsList") == ["sea", "24\u22157", "Places/Oslo"]
    assert "<digiKam:TagsList" in sidecar.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n "type": "object",\n}', "line 2, column 18: Illegal trailing comma"),
        ('{\n "type": "object"\n "required": []}', "line 3, column 2: Expecting ','"),
    ],
)
def test_a_schema_that_is_not_json_is_refused_with_its_line_and_cause(cli, tmp_path, text, cause):
    (path := tmp_path / "schema.json").write_text(text)
    status, _, err = cli("--json-schema", path)
    assert status == 2 and cause in err
