import base64
import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from mlx_rep import Settings, load_image
from mlx_rep.inputs import sources
from mlx_rep.inputs.prompts import to_messages
from mlx_rep.models.model import Model

GREY = np.kron([[0, 90, 255], [255, 180, 30]], np.ones((32, 32))).astype(np.uint8)
PICTURE = Image.fromarray(GREY).convert("RGB")


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def sideways(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(PICTURE.transpose(Image.Transpose.ROTATE_90), format, exif=exif.tobytes())


def ink(mode):
    """Black, with the picture in the alpha channel."""
    return Image.fromarray(np.dstack([0 * GREY, 255 - GREY])).convert(mode)


def clear_palette():
    image = Image.fromarray(GREY).convert("P")
    image.putpalette([v % 255 for v in range(256) for _ in range(3)])
    return saved(image, "PNG", transparency=255)


WIDE = Image.fromarray(GREY.astype(np.uint16) * 257)
FORMS = {
    **{f: saved(PICTURE, f) for f in ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "HEIF")},
    **{f"rotated {f}": sideways(f) for f in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF")},
    "animated GIF": saved(
        PICTURE, "GIF", save_all=True, append_images=[Image.new("RGB", (96, 64))]
    ),
    "RGBA": saved(ink("RGBA"), "PNG"),
    "LA": saved(ink("LA"), "PNG"),
    "clear palette": clear_palette(),
    "palette": saved(PICTURE.quantize(8), "PNG"),
    "16-bit PNG": saved(WIDE, "PNG"),
    "16-bit TIFF": saved(WIDE, "TIFF"),
    "float TIFF": saved(Image.fromarray((GREY / 255).astype(np.float32)), "TIFF"),
    "CMYK JPEG": saved(PICTURE.convert("CMYK"), "JPEG"),
    "CMYK TIFF": saved(PICTURE.convert("CMYK"), "TIFF"),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_every_form_reaches_the_model_as_the_same_pixels(data, tmp_path, vlm):
    def pixels(source):
        return np.array(
            Model(vlm.model, vlm.processor)
            .prepare(to_messages("Hi", source, Settings()), Settings())
            .arrays["pixel_values"]
        )

    (path := tmp_path / "misnamed.bmp").write_bytes(data)
    uri = "data:image/png;base64," + base64.b64encode(data).decode()
    for source in (data, path, str(path), uri, Image.open(io.BytesIO(data))):
        image = load_image(source)
        assert image.mode == "RGB"
        assert np.abs(np.array(image, float) - np.array(PICTURE)).mean() < 2
    assert np.abs(pixels(path) - pixels(PICTURE)).mean() < 0.02


def test_loading_twice_rotates_once():
    assert load_image(load_image(sideways("JPEG"))).size == PICTURE.size


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just words", "not a picture"),
        (FORMS["BMP"][:900], "truncated"),
        (FORMS["JPEG"][:-40], "truncated"),
        (b"%PDF-1.7", "--each"),
        (b"P5 14000 14000 255 ", "178,000,000 pixels"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    (path := tmp_path / "bad.png").write_bytes(data)
    with pytest.raises(ValueError, match=f"bad.png: .*{cause}"):
        load_image(path)


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path == "/gone" else 200)
            self.end_headers()
            if self.path == "/slow":
                time.sleep(1)
            self.wfile.write(FORMS["BMP" if self.path == "/big" else "PNG"])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_url_is_fetched(server):
    assert load_image(f"{server}/picture") == PICTURE


@pytest.mark.parametrize(
    ("path", "cause", "limits"),
    [
        ("gone", "404", {}),
        ("big", "5,000 bytes", {"BYTES": 5000}),
        ("slow", "0.2", {"SECONDS": 0.2}),
    ],
)
def test_a_download_past_a_limit_is_an_error(server, monkeypatch, path, cause, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(sources, f"MAX_DOWNLOAD_{name}", limit)
    with pytest.raises(ValueError, match=f"/{path}: .*({cause}|timed out)"):
        load_image(f"{server}/{path}")
