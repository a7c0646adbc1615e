"""Ordinary files that are easy to refuse or misread."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, PngImagePlugin, TiffImagePlugin

from mlx_rep import load_image
from mlx_rep.inputs.documents import PageRanges, pages_of
from mlx_rep.inputs.pdfs import Resolution
from tests.reading.pdfs import page_of, write
from tests.tiny import picture


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pages(data, dpi=200):
    return list(pages_of(data, PageRanges(None), Resolution(dpi), with_text=True))


def pdf(size=(200, 100), catalog="", page="", more=""):
    """PDFium rebuilds the missing table of objects."""
    return (
        f"%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R {catalog}>> endobj\n"
        "2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n"
        f"3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}] {page}>> endobj\n"
        f"{more}trailer <</Root 1 0 R>>"
    ).encode()


def form(catalog, look="/AP<</N 5 0 R>>", field="/FT/Tx/T(a)/V(Oslo)", turn=0):
    ink = "0 0 50 50 re f"
    more = (
        f"4 0 obj <</Subtype/Widget/F 4/Rect[20 20 70 70]{field}{look}>> endobj\n"
        f"5 0 obj <</Subtype/Form/BBox[0 0 50 50]/Length {len(ink)}>> "
        f"stream\n{ink}\nendstream endobj\n"
    )
    return pdf(catalog=catalog, page=f"/Annots[4 0 R]/Rotate {turn}", more=more)


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("catalog", ["", "/AcroForm<<>>", "/AcroForm<</Fields[4 0 R]>>"])
@pytest.mark.parametrize(
    "field", [{}, {"field": "/FT/Btn/T(a)/V/On/AS/On", "look": "/AP<</N<</On 5 0 R>>>>"}]
)
def test_a_filled_field_is_drawn_whatever_became_of_its_form(catalog, field, turn):
    merged = pypdfium2.PdfDocument.new()
    merged.import_pages(pypdfium2.PdfDocument(data := form(catalog, turn=turn, **field)))
    merged.save(file := io.BytesIO())
    for (page,) in (pages(data, 72), pages(file.getvalue(), 72)):
        assert (np.asarray(page.picture.convert("L")) < 128).sum() == 50 * 50


def test_a_field_without_an_appearance_is_drawn_or_else_told_of():
    font = "/DA(/Helv 12 Tf 0 g)"
    (page,) = pages(form(f"/AcroForm<</Fields[4 0 R]{font}>>", look=font))
    assert "Oslo" in page.text_layer
    with pytest.warns(UserWarning, match="filled-in field"):
        pages(form("", look=""))


@pytest.mark.parametrize("size", [(5000, 7000), (14400, 14400), (14400, 600)])
def test_a_huge_page_is_rendered_within_bounds_and_keeps_its_shape(size):
    (page,) = pages(pdf(size))
    assert 10**7 < page.picture.width * page.picture.height < 1.6 * 10**7
    assert page.picture.width / page.picture.height == pytest.approx(size[0] / size[1], 0.01)


def test_pdfs_may_be_read_from_several_threads():
    with ThreadPoolExecutor(8) as pool:
        read = [page.picture for (page,) in pool.map(pages, [form("")] * 200)]
    assert all(image == read[0] for image in read)


def test_a_picture_may_mention_pdf_and_a_pdf_may_start_with_junk():
    (text := PngImagePlugin.PngInfo()).add_text("Source", "%PDF-1.5")
    options = {"PNG": {"pnginfo": text}, "GIF": {"comment": "%PDF-"}, "TIFF": {"software": "%PDF-"}}
    for kind, given in options.items():
        (page,) = pages(saved(Image.new("L", (9, 7)), kind, **given))
        assert (page.number, page.picture.size) == (None, (9, 7))
    assert pages(b"From a mail server\n" + pdf())[0].number == 1


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG"])
@pytest.mark.parametrize(
    ("dpi", "orientation", "size"),
    [
        ((200, 100), 1, (60, 80)),
        ((100, 200), 1, (120, 40)),
        ((200, 100), 6, (80, 60)),
        ((300, 299), 1, (60, 40)),
        ((300, 1), 1, (60, 40)),
    ],
)
def test_pixels_are_made_square(kind, dpi, orientation, size):
    (exif := Image.Exif())[0x0112] = orientation
    image = load_image(saved(picture(size=(60, 40)), kind, dpi=dpi, exif=exif))
    assert image.size == load_image(image).size == size


def test_each_picture_of_a_heic_is_a_page():
    first, *rest = (Image.new("RGB", (64, 64), (grey,) * 3) for grey in (0, 120, 240))
    read = pages(saved(first, "HEIF", save_all=True, append_images=rest, primary_index=1))
    assert [page.picture.getpixel((9, 9))[0] for page in read] == pytest.approx(
        [0, 120, 240], abs=4
    )


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "JPEG"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff", b"Exif\0\0MM"])
def test_broken_exif_harms_no_pixel(kind, exif):
    assert load_image(saved(picture(), kind, exif=exif)) == load_image(saved(picture(), kind))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(mode, options):
    data = saved(picture().convert(mode), "JPEG", **options)
    assert load_image(data[:-2]) == load_image(data[:-1]) == load_image(data)
    seams = [at for at in (data.rfind(b"\xff\xc4"), data.rfind(b"\xff\xd0")) if at > 0]
    for length in [len(data) - 12, len(data) * 3 // 4, *seams]:
        with pytest.raises(ValueError, match="cannot read"):
            load_image(data[:length])


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("TIFF", "RGBA")])
@pytest.mark.parametrize("inks", [["white"], ["#ffe"], ["black"], ["white", "black"]])
def test_ink_on_a_clear_ground_can_be_seen(kind, mode, inks):
    image = Image.new("RGBA", (90, 60))
    for row, ink in enumerate(inks, 1):
        ImageDraw.Draw(image).line((10, 20 * row, 80, 20 * row), ink, 4)
    grey = load_image(saved(image.convert(mode), kind)).convert("L")
    for row, _ in enumerate(inks, 1):
        assert abs(grey.getpixel((40, 20 * row)) - grey.getpixel((2, 2))) > 100


def test_a_white_card_with_clear_corners_stays_on_white():
    pen = ImageDraw.Draw(card := Image.new("RGBA", (400, 300)))
    pen.rounded_rectangle((0, 0, 399, 299), 30, "white")
    pen.text((50, 50), "Card", "black")
    assert load_image(card).getpixel((0, 0)) == (255, 255, 255)


def tiff(*frames):
    """Each frame is a width and its `NewSubfileType`."""
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for width, kind in frames:
            picture(size=(width, 30)).save(writer, "TIFF", tiffinfo={254: kind})
            writer.newFrame()
    return file.getvalue()


@pytest.mark.parametrize(
    ("frames", "wanted"),
    [
        ([(80, 0), (8, 1)], [(None, 80)]),
        ([(8, 1), (80, 0)], [(None, 80)]),
        ([(80, 2), (8, 3), (90, 2), (9, 1), (90, 4)], [(1, 80), (2, 90)]),
        ([(8, 1)], [(None, 8)]),
    ],
)
def test_a_tiffs_thumbnail_is_no_page(frames, wanted):
    assert [(page.number, page.picture.width) for page in pages(tiff(*frames))] == wanted
    assert load_image(tiff(*frames)).width == wanted[0][1]


def test_a_pages_own_unit_counts():
    (page,) = pages(pdf(page="/UserUnit 3"), dpi=72)
    assert (page.size, page.picture.size) == ((600, 300), (600, 300))


@pytest.mark.parametrize(
    ("needs", "text", "is_refused"),
    [("true", "Bitte warten", True), ("false", "Please wait...", True), ("false", "Name", False)],
)
def test_an_xfa_forms_notice_is_not_read_as_the_form(needs, text, is_refused):
    catalog = f"/NeedsRendering {needs}/AcroForm<</Fields[]/XFA[(template) 4 0 R]>>"
    (page,) = pages(page_of(write(100, text), catalog=catalog))
    assert ("XFA form" in (page.error or "")) == is_refused == (page.picture is None)


def test_an_endless_strip_is_refused_and_a_long_screenshot_is_not():
    with pytest.raises(ValueError, match=r"1000000 x 1, .* at most 20,000 pixels long"):
        load_image(saved(Image.new("1", (1_000_000, 1)), "PNG"))
    assert load_image(saved(Image.new("1", (200, 30_000)), "PNG")).height == 30_000
