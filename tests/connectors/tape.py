"""A server on loopback that records what Bluesky's servers answer the connector, or replays it."""

import base64
import json
import re
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import requests

_SELF = "http://recorded.invalid"
_OZONES_TIME, _OUR_TIME = re.compile(r"\d{4}-[\d-]+T[\d:.]+Z"), re.compile(r'(?<="asOf": ")[^"]+')
_FORWARDED = ("authorization", "atproto-proxy", "content-type")


def _unsigned_token(seconds):
    parts = ({"alg": "none"}, {"exp": int(time.time() + seconds)}, {})
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def session(seconds):
    tokens = dict.fromkeys(("accessJwt", "refreshJwt"), _unsigned_token(seconds))
    return {"did": "did:plc:bot", "handle": "bot.test"} | tokens


class Tape(ThreadingHTTPServer):
    """Stands for the account's server, the authors' server and the DID directory.

    A replay takes exactly the recorded requests, in their order. Only the times in them may differ.
    """

    def __init__(self, *, servers=None, recorded=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.servers = f"http://127.0.0.1:{self.server_port}", servers
        self.entries, self.left, self.strays = [], list(recorded), []
        self.asked = []
        self.faults = []
        """Answers as (status, headers, body) that the next requests get instead. They are not recorded."""
        self.after_writing = None
        """Called once, when Ozone has next taken an event. Its answer is lost."""
        self._times = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def aside(self, name, do):
        """What somebody else does on the real servers. A replay only gives its result."""
        if self.servers:
            self.entries.append({"aside": name, "result": do()})
            return self.entries[-1]["result"]
        assert self.left[0].get("aside") == name, self.left[0]
        return self.left.pop(0)["result"]

    def answer(self, method, path, headers, body):
        request = {"request": f"{method} {unquote(path)}", "to": headers["atproto-proxy"], "sent": None}
        if body and "createSession" not in path:
            request["sent"] = json.loads(body)
        self.asked.append(request)
        if self.faults:
            status, headers, content = self.faults.pop(0)
            return status, headers | {"Content-Type": "application/json"}, json.dumps(content).encode()
        entry, tokens = self._forward(request, method, path, headers, body) if self.servers else self._replay(request)
        if "file" in entry:
            return entry["status"], {}, base64.b64decode(entry["file"])
        text = json.dumps(entry["json"] | tokens).replace(_SELF, self.url)
        if not self.servers:  # Each thing happens when it is first heard of.
            text = _OZONES_TIME.sub(lambda found: self._times.setdefault(found[0], _ozones_now()), text)
            text = _OUR_TIME.sub(lambda found: self._times[found[0]], text)
        return entry["status"], {"Content-Type": "application/json"}, text.encode()

    def _forward(self, request, method, path, headers, body):
        server = self.servers["pds" if path.startswith("/xrpc/") else "directory"]
        passed = {name: headers[name] for name in _FORWARDED if name in headers}
        answer = requests.request(method, server + path, headers=passed, data=body, timeout=60)
        entry, tokens = request | {"status": answer.status_code}, {}
        if "json" in answer.headers.get("Content-Type", ""):
            entry["json"] = json.loads(answer.text.replace(self.servers["pds"], _SELF))
            tokens = {name: entry["json"].pop(name) for name in ("accessJwt", "refreshJwt") if name in entry["json"]}
        else:
            entry["file"] = base64.b64encode(answer.content).decode()
        self.entries.append(entry)
        return entry, tokens

    def _replay(self, request):
        entry = self.left[0] if self.left else {}
        asked, recorded = (json.dumps([each.get(name) for name in request]) for each in (request, entry))
        if _timeless(asked) != _timeless(recorded):
            self.strays.append(f"{asked}\nin place of\n{recorded}")
            return {"status": 500, "json": {}}, {}
        self._times |= dict(zip(_OUR_TIME.findall(recorded), _OUR_TIME.findall(asked), strict=True))
        is_session = "Session" in request["request"] and entry["status"] == 200
        return self.left.pop(0), dict.fromkeys(("accessJwt", "refreshJwt") * is_session, _unsigned_token(7200))


def _ozones_now():
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _timeless(text):
    return _OUR_TIME.sub("", _OZONES_TIME.sub("", text))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, headers, content = self.server.answer(self.command, self.path, self.headers, body)
        if "emitEvent" in self.path and (then := self.server.after_writing):
            self.server.after_writing = None
            then()
            return
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
