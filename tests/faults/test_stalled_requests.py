"""Requests that never arrive whole."""

import socket
import threading
from contextlib import suppress

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from memeaudit.interfaces.web import connections
from tests.retrain.labelled import wait_until

HEAD = b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture
def connect(monkeypatch):
    async def count(request):
        return PlainTextResponse(f"got {len(await request.body())}")

    monkeypatch.setattr(connections, "PATIENCE_SECONDS", 0.5)
    connections.close_stalled_headers()
    app = Starlette(routes=[Route("/", count, methods=["POST"])], middleware=[Middleware(connections.BodyDeadline)])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, loop="asyncio"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        (thread := threading.Thread(target=server.run, args=([listening],), daemon=True)).start()
        wait_until(lambda: server.started)
        yield lambda: socket.create_connection(listening.getsockname(), timeout=60)
        server.should_exit = True
        thread.join(60)


def answer(connection):
    """All that comes before the server closes the connection."""
    with connection, connection.makefile("rb") as reading:
        return reading.read()


def test_a_half_sent_request_is_closed_without_a_traceback(connect, caplog):
    starts = [b"", HEAD[:20], HEAD % 9 + b"half", HEAD % 2 + b"ok" + HEAD[:20]]
    sockets = [connect() for _ in starts]
    for connection, start in zip(sockets, starts, strict=True):
        connection.sendall(start)
    with connect() as aborted:
        aborted.sendall(HEAD % 9)
    assert [answer(each)[9:12] for each in sockets] == [b"", b"", b"408", b"200"]
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("start", [HEAD[:-2] % 9 + b"Padding: ", HEAD % 10_000], ids=["headers", "body"])
def test_a_trickle_does_not_keep_a_connection_open(connect, start):
    with connect() as connection, pytest.raises(ConnectionError):
        connection.sendall(start)
        connection.settimeout(0.1)
        for _ in range(600):
            connection.sendall(b"x")
            with suppress(TimeoutError):
                connection.recv(1000)
