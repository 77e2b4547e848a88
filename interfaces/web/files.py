"""Pictures and downloads. Unlike Streamlit's own media, each request is checked against the person who sends it."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import USER_ERRORS, Forbidden, NotFound, TransientError

STATUSES: dict[type[Exception], int] = {Forbidden: 403, NotFound: 404, TransientError: 503}
_MISSING_PICTURE = Path(__file__).parents[2] / "assets" / "missing-picture.svg"
_LONGEST_SIDE = {"card": 1200, "thumbnail": 360}
_VIDEO = "video"
# Threads of their own, so that a slow picture keeps none from a decision, and a slow video none from a picture.
_picture_threads, _video_threads = ThreadPoolExecutor(8), ThreadPoolExecutor(4)


async def picture(request: Request) -> Response:
    workspace, size = request.state.site.workspace, request.path_params["size"]
    if size not in (*_LONGEST_SIDE, _VIDEO):
        raise NotFound("There is no such size.")
    part = re.fullmatch(r"[0-9]{1,3}", request.query_params.get("part", ""))
    key, position = request.path_params["key"], int(part[0]) if part else None
    sha256 = await run_in_threadpool(memes.picture_hash, workspace, request.state.user, key, position)
    # The browser asks again each time, so a quarantine or a logout counts at once.
    headers = {"Cache-Control": "private, no-cache", "ETag": f'"{sha256}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if size == _VIDEO:
        job = _video_threads.submit(memes.picture_as_video, workspace, sha256)
    else:
        given = re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6})?", request.query_params.get("seconds", ""))
        longest, seconds = _LONGEST_SIDE[size], float(given[0]) if given else None
        job = _picture_threads.submit(memes.picture_preview, workspace, sha256, longest=longest, seconds=seconds)
    try:
        data, mime = await asyncio.wrap_future(job)
    except NotFound:
        # A browser shows this in the picture's place, so nobody judges a meme unaware that half of it is missing.
        return FileResponse(_MISSING_PICTURE, 404, {"Cache-Control": "no-store"})
    return _in_range(request, data, mime, headers | {"Accept-Ranges": "bytes"})


def _in_range(request: Request, data: bytes, mime: str, headers: dict[str, str]) -> Response:
    """A browser can wind a video only if it may ask for a part of it."""
    if wanted := re.fullmatch(r"bytes=([0-9]{1,12})-([0-9]{0,12})", request.headers.get("range", "")):
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if first <= last:
            part = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
            return Response(data[first : last + 1], 206, headers | part, mime)
    return Response(data, media_type=mime, headers=headers)


def download(request: Request) -> Response:
    file = jobs.result_file(request.state.site.workspace, request.state.user, request.path_params["key"])
    return FileResponse(file, filename=file.name, headers={"Cache-Control": "no-store"})


def _on_user_error(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), STATUSES.get(type(error), 400))


ROUTES = [Route("/pictures/{key:int}/{size}", picture), Route("/downloads/{key:int}", download)]
ERROR_HANDLERS = dict.fromkeys(USER_ERRORS, _on_user_error)
