"""Downloading from addresses that strangers choose, which must not lead into the server's own network."""

import ipaddress
import os
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from urllib.parse import urljoin, urlsplit

from requests.certs import where as certificates

from memeaudit.workflows.errors import UserError

ALLOWED_VARIABLE = "MEMEAUDIT_PRIVATE_MEDIA_HOSTS"
DEADLINE_SECONDS = 60
_MOST_REDIRECTS = 3
_PORTS = {"http": 80, "https": 443}
_GLOBAL_IPV6, _NAT64 = ipaddress.ip_network("2000::/3"), ipaddress.ip_network("64:ff9b::/96")


class TooLarge(UserError):
    pass


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address) and (ip.ipv4_mapped or ip in _NAT64):
        ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
    return ip.is_global and not ip.is_multicast and (ip.version == 4 or ip in _GLOBAL_IPV6)


def download(url: str, *, most_bytes: int) -> tuple[int, bytes]:
    """The status and the body. Each redirect is checked like the first address."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    for _ in range(_MOST_REDIRECTS + 1):
        try:
            answer, body = _get(url, most_bytes, deadline)
            if not (300 <= answer.status < 400 and answer.headers["Location"]):
                return answer.status, body
            url = urljoin(url, answer.headers["Location"])
        except ssl.SSLError as error:
            raise UserError("No secure connection could be made to the server that holds it.") from error
        except TimeoutError as error:
            raise UserError(f"The server that holds it did not answer within {DEADLINE_SECONDS} seconds.") from error
        except (OSError, ValueError, HTTPException) as error:
            raise UserError("The server that holds it could not be reached.") from error
    raise UserError("The server that holds it redirects too often.")


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certificates())
    return context


def _connect(scheme: str, host: str, port: int) -> socket.socket:
    """To an address that was checked. Looking the name up again could give another."""
    is_allowed = f"{host}:{port}" in os.environ.get(ALLOWED_VARIABLE, "").replace(",", " ").split()
    if scheme != "https" and not is_allowed:
        raise UserError("Its address does not start with https://, so it was not fetched.")
    *others, last = found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not (is_allowed or all(map(is_public, found))):
        raise UserError(f"{host} is not a public address, so it was not fetched.")
    for address in others[:3]:
        with suppress(OSError):
            return socket.create_connection((address, port), DEADLINE_SECONDS / 6)
    return socket.create_connection((last, port), DEADLINE_SECONDS / 6)


def _cut(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


def _get(url: str, most_bytes: int, deadline: float) -> tuple[HTTPResponse, bytes]:
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or _PORTS.get(parts.scheme, 0)
    with _connect(parts.scheme, host, port) as line, line.dup() as spare, closing(HTTPConnection(host, port)) as http:
        # A socket's timeout is for each read, so a trickling answer would never end.
        watchdog = threading.Timer(deadline - time.monotonic(), _cut, [spare])
        watchdog.daemon = True
        watchdog.start()
        try:
            line.settimeout(DEADLINE_SECONDS)
            http.sock = _tls().wrap_socket(line, server_hostname=host) if parts.scheme == "https" else line
            headers = {"Host": parts.netloc.rpartition("@")[2], "User-Agent": "memeaudit"}
            http.request("GET", (parts.path or "/") + (parts.query and f"?{parts.query}"), headers=headers)
            with http.getresponse() as answer:
                if (answer.length or 0) > most_bytes or len(body := answer.read(most_bytes + 1)) > most_bytes:
                    raise TooLarge("The server that holds it sent too much.")
                if answer.length:
                    raise ConnectionError
                return answer, body
        finally:
            watchdog.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError
