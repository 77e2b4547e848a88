import pytest

from tests.own_models.stand_in import StandIn


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture
def add_server(run, server):
    """Makes the version "vlm" of the stand-in, which then forgets the greeting."""

    def add(*options):
        result = run("models", "add", "vlm", "--openai", server.url, "--model", "tiny", *options)
        server.requests.clear()
        return result

    return add
