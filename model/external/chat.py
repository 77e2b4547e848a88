"""A vision-language model behind an OpenAI-compatible server, as a model."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.external import prompts
from memeaudit.model.external.chat_client import ChatClient, Reply
from memeaudit.model.external.errors import CallFailed

VERDICT_TOKENS = 16
REASON_TOKENS = 100


@dataclass(frozen=True)
class ServerSpec:
    """`prompt` holds `POLICY_MARK`, where the text of the policy with the key `policy` goes."""

    url: str
    model: str
    prompt: str = prompts.DEFAULT_PROMPT
    policy: int = 0


class Gate(Protocol):
    """What stands between a model and its server."""

    def recall(self, digest: str) -> dict[str, Any] | None: ...

    def remember(self, digest: str, meme: MemeInput, answer: dict[str, Any]) -> None: ...

    def admit(self, meme: MemeInput) -> None:
        """Wait until one request about this meme may be sent, or raise."""


class ChatModel(Model):
    abilities = Model.abilities | {Ability.REASON}

    def __init__(self, spec: ServerSpec, policy: str, client: ChatClient, gate: Gate, *, at_once: int) -> None:
        self._spec, self._client, self._gate, self._at_once = spec, client, gate, at_once
        self._instructions = spec.prompt.replace(prompts.POLICY_MARK, policy)

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        """Without reasons, which most callers would pay for and never read."""
        return self._side_by_side([partial(self._verdict, meme) for meme in memes])

    def reasons(self, judged: Sequence[tuple[MemeInput, bool]]) -> list[str | None]:
        """Why each meme is hateful, or is not."""
        return self._side_by_side([partial(self._reason, *each) for each in judged])

    def _side_by_side[Result](self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        with ThreadPoolExecutor(self._at_once) as pool:
            return list(pool.map(lambda call: call(), calls))  # The first failure cancels those that still wait.

    def _verdict(self, meme: MemeInput) -> Score:
        def read(reply: Reply) -> dict[str, Any]:
            refusal = prompts.no_answer(prompts.REFUSED)
            score = refusal if reply.refused else prompts.read_verdict(reply.text, reply.tokens)
            return {"proba": score.proba, "unread": score.unread}

        return Score(**self._answer(meme, prompts.VERDICT_QUESTION, read, tokens=VERDICT_TOKENS, logprobs=True))

    def _reason(self, meme: MemeInput, hateful: bool) -> str | None:
        def read(reply: Reply) -> dict[str, Any]:
            return {"reason": None if reply.refused else prompts.as_plain_text(reply.text) or None}

        question = prompts.REASON_QUESTION.format(verdict="hateful" if hateful else "not hateful")
        try:
            return self._answer(meme, question, read, tokens=REASON_TOKENS, logprobs=False)["reason"]
        except CallFailed:
            return None  # The verdict stands without it.

    def _answer(
        self, meme: MemeInput, question: str, read: Callable[[Reply], dict[str, Any]], *, tokens: int, logprobs: bool
    ) -> dict[str, Any]:
        messages = prompts.messages_for(self._instructions, meme, question)
        digest = hashlib.sha256(json.dumps([self._spec.url, self._spec.model, messages]).encode()).hexdigest()
        if (answer := self._gate.recall(digest)) is None:
            admit = partial(self._gate.admit, meme)
            answer = read(self._client.ask(messages, tokens=tokens, logprobs=logprobs, before_sending=admit))
            self._gate.remember(digest, meme, answer)
        return answer
