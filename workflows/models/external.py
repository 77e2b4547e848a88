"""Opening and running the versions whose model is outside this process: a Python function or a server."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from uuid import uuid4

from PIL import Image

from memeaudit.db.tables.review import Policy
from memeaudit.db.tables.versions import Version
from memeaudit.formats.errors import InputError
from memeaudit.model.api.contract import Model, is_flagged
from memeaudit.model.api.inputs import BLANK_GREY, MemeInput, Score
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.external.chat import ChatModel, ServerSpec
from memeaudit.model.external.chat_client import ChatClient
from memeaudit.model.external.errors import CallFailed, ModelUnavailable
from memeaudit.model.external.function import FunctionModel, FunctionSpec
from memeaudit.model.external.one_piece import InOnePiece
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.models import approvals
from memeaudit.workflows.models.server_gate import ServerGate, ServerLimits, approved_terms
from memeaudit.workflows.workspace import Workspace

# It completes "The score does not cover ...".
FAILED = "this meme, on which the model failed"


class Unscorable(InputError):
    """The model works, but not on this meme."""


def model_of(workspace: Workspace, version: Version) -> WholeMeme:
    """The approval is read anew each time, so that another process can withdraw it or change its terms."""
    if version.is_metered:
        return InOnePiece(chat_model(workspace, ServerSpec(**version.about["server"])))
    spec = FunctionSpec(**version.about["function"])
    if (terms := approvals.terms_of(workspace, version.about["function"])) is None:
        raise ModelUnavailable(
            f"The code of version {version.name} does not run until an admin agrees, with: memeaudit models approve"
        )
    model = _function_model(spec, bytes.fromhex(terms["source"]))
    return InOnePiece(model) if spec.whole_text else WholeMeme(model)


# Each holds a process, which ends when it is dropped.
_function_model = lru_cache(maxsize=3)(FunctionModel)


def chat_model(workspace: Workspace, spec: ServerSpec) -> ChatModel:
    terms = approved_terms(workspace, spec)
    limits, key = ServerLimits(**terms["limits"]), terms["key"] and workspace.secrets.decrypt(terms["key"])
    with workspace.read() as db:
        policy = policy_text(db.get_one(Policy, spec.policy))
    client = chat_client(spec.url, spec.model, key=key, timeout=limits.timeout)
    return ChatModel(spec, policy, client, ServerGate(workspace, spec), at_once=limits.at_once)


chat_client = lru_cache(maxsize=4)(ChatClient)


def policy_text(policy: Policy) -> str:
    lists = {"Protected groups": policy.groups, "Kinds of attack": policy.attacks}
    return "\n".join([policy.definition, *(f"{title}: {', '.join(names)}." for title, names in lists.items() if names)])


def probe() -> MemeInput:
    """A harmless meme that no cache holds. Some vision models refuse a smaller picture."""
    blank = partial(Image.new, "RGB", (64, 64), (BLANK_GREY,) * 3)
    return MemeInput(f"Good morning {uuid4().hex[:8]}", None, blank, transient=True)


def predict(
    model: WholeMeme, memes: Sequence[MemeInput], *, threshold: float, all_reasons: bool = False
) -> list[Score]:
    """A server gives a reason for the memes that it flags, or for all. A failure on one meme alone is `Unscorable`."""
    try:
        judged = model.decisive_parts(memes)
    except CallFailed as error:
        if len(memes) > 1:
            raise
        _require_working(model.model)
        raise Unscorable(str(error)) from error
    scores = [score for score, _ in judged]
    if isinstance(model.model, ChatModel):
        flagged = [is_flagged(score.proba, threshold) for score in scores]
        wanted = [at for at, score in enumerate(scores) if (all_reasons or flagged[at]) and is_answered(score.unread)]
        asked = [(judged[at][1].input, flagged[at]) for at in wanted]
        for at, reason in zip(wanted, model.model.reasons(asked), strict=True):
            scores[at] = replace(scores[at], reason=reason)
    return scores


def _require_working(model: Model) -> None:
    try:
        model.predict([probe()])
    except CallFailed as error:
        raise ModelUnavailable(str(error)) from error
