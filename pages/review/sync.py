"""The route that the review card talks to. It brings every unacknowledged action, and takes back a full batch of cards.

It is no Streamlit rerun, because of two queued reruns only the newer one's values survive.
"""

import zlib
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from memeaudit.pages.parts import html
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import cards, deciding, queue, referrals, taken_back
from memeaudit.workflows.review.deciding import NO_DETAILS, Details, Shown, Verdict
from memeaudit.workflows.rules import policy, questions, settings
from memeaudit.workflows.serving import status
from memeaudit.workflows.team import activity
from memeaudit.workflows.workspace import Workspace

Key = Annotated[int, Field(gt=0, lt=2**31)]
Token = Annotated[str, Field(max_length=64)]


class Action(BaseModel):
    uuid: Token
    kind: Literal["decide", "undo", "skip", "unskip", "quarantine"]
    meme: Key
    undoes: Token = ""
    verdict: Verdict = Verdict.UNDO
    ruling: bool = False
    shown: Shown | None = None
    details: Details = NO_DETAILS
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    # When the tab last got cards, by the server's clock.
    leased_at: AwareDatetime | None = None


class HeldCard(BaseModel):
    key: Key
    stamp: int | None = None
    version_key: Key | None = None


class Message(BaseModel):
    desk: Token
    tab: Token
    # Checked one by one, so that a bad action cannot hold up those behind it.
    actions: list[dict[str, Any]]
    # None releases the leased cards.
    choice: queue.QueueChoice | None
    # None resumes the tab's last batch, as after a reload.
    held: Annotated[list[HeldCard], Field(max_length=200)] | None = None
    done: int = 0
    policy_key: int = 0


def desk_name(workspace: Workspace, user: Person) -> str:
    """What the browser files unsaved actions under, so that they never count for another person or workspace."""
    return f"{workspace.identity}-{user.key}"


def _apply(workspace: Workspace, user: Person, action: Action) -> str | None:
    """Carry out an action. In blind mode, returns what the model made of the meme."""
    if action.leased_at and activity.enabled_again_since(workspace, user, action.leased_at):
        raise UserError("Your account was disabled before this reached the server.")
    match action.kind:
        case "undo":
            deciding.undo(workspace, user, action.undoes)
        case "skip":
            deciding.skip(workspace, user, action.meme)
        case "unskip":
            deciding.unskip(workspace, user, action.meme)
        case "quarantine":
            referrals.quarantine(workspace, user, action.meme)
        case "decide":
            decision = deciding.decide(
                workspace,
                user,
                action.meme,
                action.verdict,
                uuid=action.uuid,
                ruling=action.ruling,
                shown=action.shown,
                details=action.details,
                seconds=action.seconds,
            )
            if decision.blind and decision.proba is not None:
                return f"The model scored it {decision.proba:.2f}."
    return None


def _receipt(workspace: Workspace, user: Person, sent: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"uuid": sent.get("uuid"), "reveal": _apply(workspace, user, Action.model_validate(sent))}
    except ValidationError:
        return {"uuid": sent.get("uuid"), "error": "The browser sent it in a form that the server does not know."}
    except UserError as error:
        return {"uuid": sent.get("uuid"), "error": str(error)}


def _policy_markup(rules: policy.Policy) -> str:
    return html.render("policy.html", policy=rules, questions=questions.asked_by(rules))


def _lease_cards(workspace: Workspace, user: Person, message: Message, choice: queue.QueueChoice) -> dict[str, Any]:
    held = message.held or []
    keys = None if message.held is None else [card.key for card in held]
    batch = queue.lease(workspace, user, message.tab, choice, held=keys, done=message.done)
    rules = policy.read(workspace)
    on_screen = {card.key: card.version_key for card in held[:1] if card.version_key}
    stamps = {card.key: card.stamp for card in held}
    undone = taken_back.details_by_meme(workspace, user, [meme.key for meme, _ in batch.cards])
    sent = []
    for card in cards.build_cards(workspace, user, batch, policy_key=rules.key, on_screen=on_screen):
        markup = html.render("card.html", card=card)
        stamp = zlib.crc32(markup.encode())
        unchanged = stamps.get(card.meme.key) == stamp
        sent.append(
            {
                "key": card.meme.key,
                "stamp": stamp,
                "shown": asdict(card.shown),
                "html": None if unchanged else markup,
                "taken_back": undone.get(card.meme.key),
            }
        )
    return {
        "cards": sent,
        "gone": batch.gone,
        "leased_at": datetime.now(UTC).isoformat(),
        "shields": {"blur": user.blur, "greyscale": user.greyscale},
        "status": html.render(
            "desk_status.html", left=batch.left, most=batch.counted_to, scoring=status.scoring_progress(workspace)
        ),
        "left": batch.left,
        "policy_key": rules.key,
        "policy": None if rules.key == message.policy_key else _policy_markup(rules),
        "lease_seconds": 60 * settings.read(workspace).lease_minutes,
    }


def _answer(workspace: Workspace, user: Person, message: Message) -> dict[str, Any]:
    answer: dict[str, Any] = {"receipts": [_receipt(workspace, user, sent) for sent in message.actions]}
    if message.choice is None:
        queue.release(workspace, user, message.tab)
        return answer
    try:
        return answer | _lease_cards(workspace, user, message, message.choice)
    except UserError as error:
        return answer | {"refusal": str(error)}


async def sync(request: Request) -> Response:
    workspace, user = request.state.site.workspace, request.state.user
    try:
        message = Message.model_validate_json(await request.body())
    except ValidationError:
        return PlainTextResponse("Reload the page.", 400)
    if message.desk != desk_name(workspace, user):
        return PlainTextResponse("This page belongs to another login or workspace. Reload it.", 409)
    return JSONResponse(await run_in_threadpool(_answer, workspace, user, message))


def to_first_page(request: Request) -> Response:
    """Streamlit serves its default page only at the root."""
    return RedirectResponse(f"/?{request.url.query}".removesuffix("?"))


ROUTES = [Route("/desk/sync", sync, methods=["POST"]), Route("/review", to_first_page)]
