"""A model with random weights extracts what labels and tables settle, and makes nothing up."""

import csv
import datetime
import json

import openpyxl
import pydantic
import pytest

import mlx_rep
from mlx_rep.cli.main import main
from mlx_rep.extraction.values import Conventions
from tests.reading.pdfs import lines, pdf_of, write

ROWS = [
    ("Item", "Code", "Quantity", "Price"),
    ("Mooring rope", "007", "2", "18.50"),
    ("=1+1 tar", "A12", "1", "7.25"),
    ("Spare oars", "B40", "4", "31.00"),
]
FIELDS = "customer, due date:date, total:number"


def invoice(total="168.25"):
    table = [
        write(200 + 14 * y, text, 50 + 110 * x, "F" if y else "B")
        for y, row in enumerate(ROWS)
        for x, text in enumerate(row)
    ]
    head = lines(100, ["Customer: Oban Ferries", "Due date: 17 May 2024"])
    return pdf_of([*head, *table, write(300, f"Total: {total}")])


class Item(pydantic.BaseModel):
    item: str
    quantity: int
    price: float


class Invoice(pydantic.BaseModel):
    due_date: datetime.date
    items: list[Item]


@pytest.mark.parametrize(
    ("quote", "context", "value", "other"),
    [
        ("1.234,56 €", "", 1234.56, None),
        ("(42.00)", "", -42, None),
        ("1 234,50", "", 1234.5, None),
        ("1,234", "Tax 3.50", 1234, None),
        ("1,234", "Tax 3,50", 1.234, None),
        ("1,234", "", 1234, 1.234),
        ("7. Mai 2014", "", "2014-05-07", None),
        ("03/04/2020", "Sent 03/25/2020", "2020-03-04", None),
        ("03/04/2020", "Sent 25/03/2020", "2020-04-03", None),
        ("03/04/2020", "", "2020-04-03", "2020-03-04"),
    ],
)
def test_the_document_settles_how_a_value_is_meant(quote, context, value, other):
    conventions = Conventions(f"{quote}\n{context}")
    convert = conventions.date if isinstance(value, str) else conventions.number
    assert convert(quote) == (value, other)


def test_each_value_is_a_quotation_with_its_box(vlm):
    found = vlm.extract(invoice(), FIELDS)
    assert found.data == {"customer": "Oban Ferries", "due date": "2024-05-17", "total": 168.25}
    total = found.fields["total"]
    assert (total.quote, total.page) == ("168.25", 1) and 0.59 < total.box.top < 0.62
    assert "17 May 2024" in found.to_html() and "data:image" in found.to_html()


def test_a_field_that_is_not_there_is_null_or_doubted(vlm):
    found = vlm.extract(invoice(), "ship name, weight:number")
    assert {doubt.message.partition(":")[0] for doubt in found.doubts} == {"ship name", "weight"}


def test_a_pydantic_model_gets_a_tables_rows(vlm):
    found = vlm.extract(invoice(), Invoice)
    items = [Item(item=name, quantity=count, price=price) for name, _, count, price in ROWS[1:]]
    assert (found.data, found.doubts) == (Invoice(due_date="2024-05-17", items=items), [])


@pytest.mark.slow
def test_a_folder_becomes_a_workbook_and_resumes(folder, tmp_path, capsys):
    (bills := tmp_path / "bills").mkdir()
    (bills / "a.pdf").write_bytes(invoice())
    (bills / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    book, results = tmp_path / "out" / "bills.xlsx", tmp_path / "results.jsonl"
    command = ["extract", bills, "--fields", FIELDS, "--model", folder, "--output", results]
    assert main(list(map(str, [*command, "--to", book]))) == 1
    first = results.read_text().splitlines()[0]
    (bills / "broken.pdf").write_bytes(invoice("99.00"))
    assert main(list(map(str, [*command, "--to", book]))) == 0
    assert results.read_text().splitlines()[0] == first
    due = datetime.datetime(2024, 5, 17)
    assert [row[2:4] for row in openpyxl.load_workbook(book).active.values] == [
        ("due date", "total"),
        (due, 168.25),
        (due, 99),
    ]


@pytest.mark.parametrize("output", [None, "results.jsonl"])
def test_a_list_keeps_its_order(vlm, tmp_path, output):
    paths = [tmp_path / "b.pdf", tmp_path / "a.pdf"]
    for path, total in zip(paths, ["99.00", "168.25"]):
        path.write_bytes(invoice(total))
    found = vlm.extract(paths, "total:number", output=output and tmp_path / output)
    assert [one.data["total"] for one in found] == [99, 168.25]


@pytest.mark.parametrize("schema", ["total:money", "a, a", {"type": "array"}, {"type": "object"}])
def test_a_bad_schema_is_refused_before_any_model_is_loaded(schema):
    with pytest.raises(ValueError, match=r"fields must|object|properties"):
        mlx_rep.extract(invoice(), schema, model="no/such-model")


def test_read_with_a_schema_points_to_extract(vlm):
    with pytest.raises(ValueError, match="extract"):
        vlm.read(invoice(), json_schema=json.dumps({"type": "object"}))


def test_tables_reach_pandas_a_workbook_and_csv_with_their_text_as_text(tmp_path):
    document = mlx_rep.read(invoice())
    (table,) = document.tables
    frame = table.to_pandas()
    assert [tuple(frame.columns), *map(tuple, frame.values)] == ROWS
    document.save(tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(sheet[at].value, sheet[at].data_type) for at in ("B2", "A3", "D2")] == [
        ("007", "s"),
        ("=1+1 tar", "s"),
        (18.5, "n"),
    ]
    document.save(tmp_path / "a.csv")
    rows = list(csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1][1], rows[2][0]) == ("007", "'=1+1 tar")
