import pytest

from tests.server.serving import serving


@pytest.fixture(scope="module")
def server(vlm):
    with serving(vlm) as running:
        yield running
