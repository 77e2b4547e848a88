"""Closing connections whose request never arrives whole. Uvicorn limits only the time between two requests."""

import asyncio
import time
from functools import cache
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

PATIENCE_SECONDS = 20
# Each so many bytes of a body earn it another second.
_SLOWEST_BYTES_A_SECOND = 1_000
_BUSY = object()


@cache
def close_stalled_headers() -> None:
    """Streamlit gives no way to hand uvicorn another protocol, so this extends the one that it takes."""
    protocol: Any = AutoHTTPProtocol
    connection_made = protocol.connection_made

    def watched(connection: Any, transport: asyncio.Transport) -> None:
        connection_made(connection, transport)
        _watch(connection, _BUSY)

    protocol.connection_made = watched


def _watch(connection: Any, waited_after: object) -> None:
    """Close it if two looks in a row find it waiting after the same request, or before its first."""
    if connection not in connection.connections:  # It has ended, or become a WebSocket.
        return
    last = connection.cycle
    waiting = last is None or last.response_complete
    if waiting and last is waited_after:
        connection.transport.close()
    else:
        connection.loop.call_later(PATIENCE_SECONDS, _watch, connection, last if waiting else _BUSY)


class BodyDeadline:
    """Ends a request whose body stalls or trickles. A client that goes away is no error, and is not logged."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        patience, whole = float(PATIENCE_SECONDS), False

        async def receive_in_time() -> Message:
            nonlocal patience, whole
            began = time.monotonic()
            try:
                message = await asyncio.wait_for(receive(), None if whole else patience)
            except TimeoutError:
                return {"type": "http.disconnect"}
            earned = len(message.get("body", b"")) / _SLOWEST_BYTES_A_SECOND
            patience = min(PATIENCE_SECONDS, patience - (time.monotonic() - began) + earned)
            whole = not message.get("more_body")
            return message

        try:
            await self._app(scope, receive_in_time, send)
        except ClientDisconnect:
            answer = PlainTextResponse("The request did not arrive in time.", 408, {"Connection": "close"})
            await answer(scope, receive, send)
