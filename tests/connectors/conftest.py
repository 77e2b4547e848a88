import socket

import pytest


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """A default such as bsky.social fails the test before it is even looked up."""
    look_up, strays = socket.getaddrinfo, []

    def guarded(host, *arguments, **options):
        if host not in ("localhost", "127.0.0.1"):
            strays.append(host)
            raise socket.gaierror(f"{host} is not on loopback")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not strays
