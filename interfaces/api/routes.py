"""The routes. Each names its scope for the OpenAPI document; the workflows check it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response, Security
from fastapi.security import HTTPBearer

from memeaudit.formats import limits
from memeaudit.interfaces.api.bodies import LARGEST_NUMBER, AppealRequest, Notice, Receipt, Submission
from memeaudit.interfaces.api.gate import problem
from memeaudit.workflows.platforms import calls
from memeaudit.workflows.platforms.tokens import Caller, TokenScope
from memeaudit.workflows.workspace import Workspace

_MEANINGS = {
    202: "The worker is making it. Ask again after `Retry-After` seconds.",
    400: "The content cannot be used, such as a damaged picture or a meme with nothing in it.",
    401: "The token is missing, unknown or revoked.",
    403: "The token lacks the scope, or the meme is in quarantine.",
    404: "The token's source has no such meme, or it was withdrawn or erased.",
    409: "The id is stored with other content or was withdrawn, or the meme cannot be explained.",
    413: "The request is too large.",
    422: "The request does not follow this document.",
    429: "The token has used up this minute's requests. Wait for `Retry-After` seconds.",
}
_bearer = HTTPBearer(scheme_name="token", description="From `memeaudit tokens add`.", auto_error=False)


async def _workspace(request: Request) -> Workspace:
    return request.state.site.workspace


async def _caller(request: Request) -> Caller:
    return request.state.caller


WorkspaceDep = Annotated[Workspace, Depends(_workspace)]
CallerDep = Annotated[Caller, Depends(_caller)]
MemeId = Annotated[str, Path(max_length=limits.ID_CHARACTERS, pattern=r"^[^\\\x00-\x1f]+$")]


def _documented(scope: TokenScope, *statuses: int, repeated: str | None = None) -> dict[str, Any]:
    responses: dict[int, dict[str, Any]] = {
        status: {"model": Notice, "description": _MEANINGS[status]} for status in (400, 401, 403, 422, 429, *statuses)
    }
    # The web server itself refuses a path that climbs out of its folder or holds a line break.
    for status in responses.keys() & {400, 404}:
        responses[status]["content"] = {"text/plain": {}}
    if repeated:
        responses[200] = {"model": Receipt, "description": repeated}
    return {"dependencies": [Security(_bearer, scopes=[scope])], "responses": responses}


def _receipt(meme_id: str, outcome: str, response: Response) -> Receipt:
    response.status_code = 201 if outcome == "new" else 200
    return Receipt.model_validate({"id": meme_id, "outcome": outcome})


router = APIRouter(prefix="/v1", generate_unique_id_function=lambda route: route.name)


@router.post("/memes", status_code=201, **_documented(TokenScope.SUBMIT, 409, 413, repeated="The meme was known."))
def submit_meme(meme: Submission, workspace: WorkspaceDep, caller: CallerDep, response: Response) -> Receipt:
    """Store a meme, which the worker then scores. It is safe to send again, with a higher count of reports or not."""
    return _receipt(meme.id, calls.submit(workspace, caller, meme.record(), update=meme.update).value, response)


@router.get("/memes/{id:path}", **_documented(TokenScope.READ, 404))
def read_meme(id: MemeId, workspace: WorkspaceDep, caller: CallerDep) -> calls.MemeReport:
    """A meme's score and label. A decision shows once its time for undo has passed."""
    return calls.report(workspace, caller, id)


@router.delete("/memes/{id:path}", status_code=204, **_documented(TokenScope.WITHDRAW, 404))
def withdraw_meme(id: MemeId, workspace: WorkspaceDep, caller: CallerDep) -> None:
    """Take a deleted post out of review, exports and training. Its id cannot be used again."""
    calls.withdraw(workspace, caller, id)


@router.get("/explanations/{id:path}", response_model=calls.Attributions, **_documented(TokenScope.READ, 202, 404, 409))
def read_explanation(id: MemeId, workspace: WorkspaceDep, caller: CallerDep) -> Response | dict[str, object]:
    """Why a meme has its score, by modality, word and region."""
    made = calls.explanation(workspace, caller, id)
    return made or problem(202, "The explanation is being made. Ask again shortly.", {"Retry-After": "2"})


@router.get("/statements/{id:path}", **_documented(TokenScope.READ, 404))
def read_statement(id: MemeId, workspace: WorkspaceDep, caller: CallerDep) -> calls.StatementOfReasons:
    """The reasons for a hateful verdict, for the poster and for the EU's database. Without such a verdict it is 404."""
    return calls.statement(workspace, caller, id)


@router.get("/decisions", **_documented(TokenScope.READ))
def read_decisions(
    workspace: WorkspaceDep,
    caller: CallerDep,
    cursor: Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="From the last answer.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> calls.DecisionPage:
    """Flags, labels and every later change, oldest first. These are the events that webhooks carry."""
    return calls.decisions(workspace, caller, cursor=cursor, limit=limit)


@router.post(
    "/appeals", status_code=201, **_documented(TokenScope.APPEAL, 404, 413, repeated="This appeal is already waiting.")
)
def file_appeal(appeal: AppealRequest, workspace: WorkspaceDep, caller: CallerDep, response: Response) -> Receipt:
    """Send a meme to a lead. It keeps its label until the ruling, which comes as an event."""
    filed = calls.appeal(workspace, caller, appeal.id, appeal.reason)
    return _receipt(appeal.id, "new" if filed else "unchanged", response)
