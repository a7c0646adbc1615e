import pytest

from mlx_rep.inputs.documents import PageRanges, pages_of
from mlx_rep.inputs.pdfs import Resolution
from tests.tiny import picture


def test_generate_each_walks_folders_and_pages_in_natural_order(vlm, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("page10.png", "page2.PNG", ".hidden.png", "sub/a.jpg"):
        picture().save(tmp_path / name)
    for name in ("doc.pdf", "fax.tiff"):
        picture().save(tmp_path / name, save_all=True, append_images=[picture(1), picture(2)])
    (tmp_path / "notes.txt").write_text("skip me")
    (tmp_path / "page3.png").write_text("broken")
    (tmp_path / "sub" / "up").symlink_to(tmp_path)

    with pytest.warns(UserWarning, match="page3.png"):
        results = list(vlm.generate_each("Hi", tmp_path, pages="1,3-", max_tokens=4))
    assert [(r.source.removeprefix(f"{tmp_path}/"), r.page, bool(r.error)) for r in results] == [
        ("doc.pdf", 1, False), ("doc.pdf", 3, False), ("fax.tiff", 1, False),
        ("fax.tiff", 3, False), ("page2.PNG", None, False), ("page3.png", None, True),
        ("page10.png", None, False), ("sub/a.jpg", None, False),
    ]  # fmt: skip
    assert results[3].tokens == vlm.generate("Hi", picture(2), max_tokens=4).tokens


def test_generate_each_is_lazy(vlm):
    images = iter([picture(0), picture(1)])
    next(vlm.generate_each("Hi", images, max_tokens=1))
    assert list(images) == [picture(1)]


def test_a_fault_that_would_fail_every_input_is_raised_at_once(vlm):
    with pytest.raises(ValueError, match="2 image marker"):
        vlm.generate_each("<__media__><__media__>", [picture()])


def test_dpi_sets_a_pdf_pages_size(tmp_path):
    picture(size=(72, 144)).save(tmp_path / "a.pdf")
    (page,) = pages_of(tmp_path / "a.pdf", PageRanges(None), Resolution(100))
    assert (page.number, page.picture.size) == (1, (100, 200))


def test_a_pdf_that_cannot_be_read_says_why(tmp_path):
    picture().save(path := tmp_path / "a.pdf")
    whole = path.read_bytes()
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /Root" % (
        b"o" * 32,
        b"u" * 32,
    )
    for data, pages, dpi, cause in [
        (whole[:60], None, 72, "damaged"),
        (whole.replace(b"/Root", lock), None, 72, "password"),
        (whole, "2", 72, "last page is 1"),
        (whole, None, 10**5, "pixels"),
    ]:
        path.write_bytes(data)
        (page,) = pages_of(path, PageRanges(pages), Resolution(dpi))
        assert "a.pdf" in page.error and cause in page.error


@pytest.mark.parametrize("pages", ["", "0", "3-1", "a", "1,,2", "-2"])
def test_bad_page_ranges_are_refused(pages):
    with pytest.raises(ValueError, match="1-3,7"):
        PageRanges(pages)
