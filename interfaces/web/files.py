"""Pictures and downloads. Unlike Streamlit's own media, each request is checked against the person who sends it."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from workflows import memes
from workflows.background import jobs
from workflows.errors import USER_ERRORS, Forbidden, NotFound, Outage

STATUSES: dict[type[Exception], int] = {Forbidden: 403, NotFound: 404, Outage: 503}
_MISSING_PICTURE = Path(__file__).parents[2] / "assets" / "missing-picture.svg"
_LONGEST_SIDE = {"card": 1200, "thumbnail": 360}


def picture(request: Request) -> Response:
    workspace, size = request.state.site.workspace, request.path_params["size"]
    if size not in _LONGEST_SIDE:
        raise NotFound("There is no such size.")
    sha256 = memes.picture_hash(workspace, request.state.user, request.path_params["key"])
    # The browser asks again each time, so a quarantine or a logout counts at once.
    headers = {"Cache-Control": "private, no-cache", "ETag": f'"{sha256}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    try:
        data, mime = memes.picture_preview(workspace, sha256, longest=_LONGEST_SIDE[size], animated=size == "card")
    except NotFound:
        # A browser shows this in the picture's place, so nobody judges a meme unaware that half of it is missing.
        return FileResponse(_MISSING_PICTURE, 404, {"Cache-Control": "no-store"})
    return Response(data, media_type=mime, headers=headers)


def download(request: Request) -> Response:
    file = jobs.result_file(request.state.site.workspace, request.state.user, request.path_params["key"])
    return FileResponse(file, filename=file.name, headers={"Cache-Control": "no-store"})


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), STATUSES.get(type(error), 400))


ROUTES = [Route("/pictures/{key:int}/{size}", picture), Route("/downloads/{key:int}", download)]
ERROR_HANDLERS = dict.fromkeys(USER_ERRORS, _refuse)
