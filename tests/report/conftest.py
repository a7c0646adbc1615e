import pytest

from tests.tiny import Script, picture

HOSTILE = "<script>window.ran=1</script><img src=x onerror='window.ran=1'></span><fcel>&amp;"


@pytest.fixture(scope="module")
def hostile(vlm):
    """A traced result with markup in its prompt, its text and the text that a rewind discarded."""
    script = Script(vlm, f"{HOSTILE} <b>no</b>", f"{HOSTILE} yes 7")
    return vlm.generate(
        HOSTILE, picture(), logits_processors=[script], ban_strings=" <b>no", trace=True
    )
