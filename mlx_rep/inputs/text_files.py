"""Text files as editors save them."""

import codecs


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, with or without a BOM, or UTF-16 with one. Line ends become newlines."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig", errors)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError("it is neither UTF-8 nor UTF-16 with a byte-order mark")
    return text.replace("\r\n", "\n").replace("\r", "\n")
