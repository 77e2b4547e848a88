"""An OpenAI-compatible server on loopback. The words of a meme tell it how to behave."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REASON = "It calls people <b>vermin</b>, which the policy\x1b names dehumanising."


def completion(text, chances=None, **choice):
    listed = [{"token": token, "logprob": math.log(chance)} for token, chance in (chances or {}).items()]
    logprobs = {"content": [{"token": text, "logprob": 0, "top_logprobs": listed}]} if chances else None
    message = {"role": "assistant", "content": text, "refusal": choice.pop("refusal", None)}
    return 200, {"choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "stop"} | choice]}


def text_of(request):
    return request["messages"][-1]["content"][-1]["text"]


class StandIn:
    """It first answers with each of `statuses`. It holds the answers about "hang" until it is `woken`."""

    def __init__(self):
        self.requests, self.headers, self.statuses, self.refuses = [], [], [], []
        self.woken, self.gives_logprobs, self.thinks = threading.Event(), True, False
        self.barrier = None
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                stand_in.requests.append(request)
                stand_in.headers.append(self.headers)
                status, body = stand_in.answer(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0")
                self.send_header("Location", f"{stand_in.url}/elsewhere")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client that has given up closes its end.
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def answer(self, request):
        text = text_of(request)
        if self.barrier:
            self.barrier.wait(20)
        if self.statuses:
            return self.statuses.pop(0), {"error": {"message": f"Not for {self.headers[-1]['authorization']}."}}
        if refused := [name for name in self.refuses if name in request]:
            return 400, {"error": {"message": f"Unsupported parameter: '{refused[0]}'."}}
        if self.thinks and request.get("max_tokens", request.get("max_completion_tokens")) < 500:
            return completion("<think>Hm", finish_reason="length")
        if "hang" in text:
            self.woken.wait(120)
        if "Say why" in text:
            return completion(REASON if "judged hateful" in text else "It attacks nobody.")
        for word, answer in {
            "refuse": completion(None, refusal="I cannot help with that."),
            "filtered": (400, {"error": {"message": "Filtered.", "code": "content_filter"}}),
            "nonsense": completion("Purple monkey dishwasher", {"Purple": 0.9, "No": 0.1}),
            "garbled": (200, b"<html>"),
        }.items():
            if word in text:
                return answer
        yes = 0.75 if "vermin" in text else 0.125
        chances = {"Yes": 0.6 * yes, " yes": 0.2 * yes, "No": 0.8 * (1 - yes), "Maybe": 0.2}
        word = "Yes" if yes > 0.5 else "No"
        return completion("<think>No?</think>" * self.thinks + word, chances if self.gives_logprobs else None)

    def about(self, word):
        return [request for request in self.requests if word in text_of(request)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.woken.set()
        self._server.shutdown()
        self._server.server_close()
