"""No test here opens a connection to anything but its own server on loopback."""

import socket
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from memeaudit.workflows.connectors import downloads
from memeaudit.workflows.errors import UserError

PUBLIC = "93.184.215.14"
ANSWERS = {
    "/file": b"200 OK\r\nContent-Length: 4\r\n\r\nmeme",
    "/moved": b"302 Found\r\nLocation: /file\r\n\r\n",
    "/inward": b"302 Found\r\nLocation: https://inner.invalid/\r\n\r\n",
    "/circle": b"302 Found\r\nLocation: /circle\r\n\r\n",
    "/cut": b"200 OK\r\nContent-Length: 9\r\n\r\nmeme",
    "/declared": b"200 OK\r\nContent-Length: 11\r\n\r\n",
    "/endless": b"200 OK\r\n\r\n" + b"x" * 11,
    "/trickle": b"200 OK\r\nX-Slow: ",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 " + ANSWERS[self.path])
        with suppress(OSError):
            while self.path == "/trickle":
                time.sleep(0.02)
                self.wfile.write(b"x")


@pytest.fixture
def dialled(monkeypatch):
    """Names resolve to made-up addresses, and whatever is dialled, the line goes to a TLS server of the test's."""
    authority, served, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("pds.invalid").configure_cert(served)
    authority.configure_trust(trusting)
    names = {"pds.invalid": [PUBLIC], "other.invalid": [PUBLIC], "inner.invalid": ["10.0.0.1"]}
    names["both.invalid"], addresses = [PUBLIC, "127.0.0.1"], []

    def dial(address, _timeout):
        addresses.append(address[0])
        (line := socket.socket()).connect(server.server_address)
        return line

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = served.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloads, "_tls", lambda: trusting)
        monkeypatch.setattr(socket, "create_connection", dial)
        monkeypatch.setattr(
            socket, "getaddrinfo", lambda host, *_, **__: [(0, 0, 0, "", (ip, 0)) for ip in names[host]]
        )
        yield addresses
        server.shutdown()


def test_only_public_addresses_count_as_such():
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
    ]
    private += ["::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "::a00:1", "2002:a00:1::"]
    assert not [*filter(downloads.is_public, private)]
    assert all(map(downloads.is_public, [PUBLIC, "2606:4700::1", f"64:ff9b::{PUBLIC}"]))


def test_the_address_that_was_checked_is_the_one_that_is_dialled(dialled):
    assert downloads.download("https://pds.invalid/moved", most_bytes=4) == (200, b"meme")
    assert dialled == [PUBLIC, PUBLIC]


def test_each_refusal_names_its_cause(dialled, monkeypatch):
    for url, cause in {
        "https://inner.invalid/file": "not a public address",
        "https://both.invalid/file": "not a public address",
        "https://pds.invalid/inward": "inner.invalid is not a public address",
        "http://pds.invalid/file": "does not start with https",
        "ftp://pds.invalid/file": "does not start with https",
        "https://other.invalid/file": "No secure connection",
        "https://pds.invalid/circle": "redirects too often",
        "https://pds.invalid/cut": "could not be reached",
        "https://pds.invalid/declared": "too much",
        "https://pds.invalid/endless": "too much",
    }.items():
        with pytest.raises(UserError, match=cause):
            downloads.download(url, most_bytes=10)
    assert set(dialled) == {PUBLIC}
    monkeypatch.setattr(downloads, "DEADLINE_SECONDS", 0.2)
    with pytest.raises(UserError, match="did not answer within"):
        downloads.download("https://pds.invalid/trickle", most_bytes=10)
