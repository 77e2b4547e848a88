"""A webhook receiver on loopback, and ways to let time pass."""

import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from memeaudit.db.tables.base import now
from memeaudit.workflows.platforms import events


class Receiver:
    """Answers with each of `statuses` in turn, and then with 204. It holds its answers while `awake` is clear."""

    def __init__(self, tls=None):
        self.statuses, self.requests, self.awake = [], [], threading.Event()
        self.awake.set()
        self.trickles = False
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                receiver.requests.append((dict(self.headers), body))
                while not receiver.awake.wait(0.02):
                    self.wfile.write(b"H" * receiver.trickles)
                self.send_response(receiver.statuses.pop(0) if receiver.statuses else 204)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/hook"

    def verified(self, secret):
        return [Webhook(secret).verify(body, headers) for headers, body in self.requests]

    def close(self):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()


def later(seconds):
    return now() + timedelta(seconds=seconds)


def pass_undo_time(workspace):
    while events.announce(workspace, at=later(events.DEFAULT_UNDO_SECONDS)):
        pass


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found
