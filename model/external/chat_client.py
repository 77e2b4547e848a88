"""One request to an OpenAI-compatible server, through the official client."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from memeaudit.model.external.errors import CallFailed, ModelUnavailable
from memeaudit.model.external.prompts import Messages, Token, as_plain_text, without_thought

ATTEMPTS = 3
THINKING_TOKENS = 2_048
_LONGEST_WAIT = 30.0
_BUSY = (429, 503)
_WRONG_SET_UP = (401, 402, 403, 404, 405)
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
# Those that a server may refuse by name. Each is then left out.
_OPTIONS: dict[str, dict[str, Any]] = {
    "logprobs": {"logprobs": True, "top_logprobs": 20},
    "temperature": {"temperature": 0},
    "store": {"store": False},
}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tokens: list[Token] = field(default_factory=list)
    refused: bool = False
    cut_off_thinking: bool = False


def is_on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class ChatClient:
    """It learns what the server's model refuses or needs, and asks accordingly from then on."""

    def __init__(self, url: str, model: str, *, key: str | None, timeout: float) -> None:
        import openai  # It takes a second, which a workspace without a server need not spend.

        # A redirect or a proxy would take memes to a place to which nobody has agreed.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_on_this_machine(url))
        # Without a key of its own, the client would send OPENAI_API_KEY to any server.
        self._api = openai.OpenAI(base_url=url, api_key=key or "none", timeout=timeout, max_retries=0, http_client=http)
        self._url, self._model, self._key, self._timeout = url, model, key, timeout
        self._refused: set[str] = set()
        self._thinks = False

    def ask(self, messages: Messages, *, tokens: int, logprobs: bool, before_sending: Callable[[], None]) -> Reply:
        """`before_sending` runs ahead of every attempt, and may wait or raise."""
        import openai

        busy = 0
        while True:
            before_sending()
            options, thinks = self._options(tokens, logprobs), self._thinks
            try:
                request: dict[str, Any] = {"model": self._model, "messages": messages, **options}
                reply = _read(self._api.chat.completions.with_raw_response.create(**request).http_response.json)
            except openai.APITimeoutError:
                raise CallFailed(f"The server gave no answer within {self._timeout:g} seconds.") from None
            except openai.APIConnectionError:
                raise ModelUnavailable(f"The server at {self._url} cannot be reached.") from None
            except openai.APIStatusError as error:
                if error.status_code in _BUSY and (busy := busy + 1) < ATTEMPTS:
                    time.sleep(_wait(error.response.headers.get("retry-after", ""), default=2.0**busy))
                elif error.code in _FILTERED:
                    return Reply(refused=True)
                elif not self._learn(error, options):
                    raise self._failure(error) from None
                continue
            if thinks or not reply.cut_off_thinking:
                return reply
            self._thinks = True

    def _options(self, tokens: int, logprobs: bool) -> dict[str, Any]:
        left_out = self._refused | (set() if logprobs else {"logprobs"})
        limit = "max_completion_tokens" if "max_tokens" in left_out else "max_tokens"
        options = {name: value for each in _OPTIONS.keys() - left_out for name, value in _OPTIONS[each].items()}
        return options | {limit: tokens + THINKING_TOKENS * self._thinks}

    def _learn(self, error: Any, sent: dict[str, Any]) -> bool:
        """Whether the server named an option that can be left out."""
        named = {name for name in (*_OPTIONS, "max_tokens") if name in sent and name in error.message}
        if error.status_code not in (400, 403, 422) or not named:
            return False
        self._refused |= named
        return True

    def _failure(self, error: Any) -> Exception:
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        said = as_plain_text(said.replace(self._key, "…") if self._key else said)
        general = error.status_code < 400 or error.status_code in (*_BUSY, *_WRONG_SET_UP)
        message = f"The server at {self._url} answered with status {error.status_code}. {said}".strip()
        return (ModelUnavailable if general else CallFailed)(message)


def _wait(retry_after: str, *, default: float) -> float:
    return min(float(retry_after) if retry_after.isdecimal() else default, _LONGEST_WAIT)


def _read(body: Callable[[], Any]) -> Reply:
    try:
        choice = body()["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        written = message.get("content") or ""
        text = without_thought(written)
        # After a thought, the listed tokens are the thought's too, and the answer's own are all but certain.
        thought = message.get("reasoning") or message.get("reasoning_content") or text != written.strip()
        tokens: list[Token] = [
            (str(each["token"]), [(str(top["token"]), float(top["logprob"])) for top in each.get("top_logprobs") or ()])
            for each in (not thought and (choice.get("logprobs") or {}).get("content")) or ()
        ]
    except ValueError, LookupError, TypeError, AttributeError:
        raise CallFailed("The server's answer is not a chat completion.") from None
    refused = bool(message.get("refusal")) or ending == "content_filter"
    return Reply(text, tokens, refused, cut_off_thinking=ending == "length" and not text)
