"""The route of the Errors page's downloads."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


def download(request: Request) -> Response:
    from pages.research.errors import files  # Its pandas and SciPy would slow every server's start.

    return files.download(request)


ROUTES = [Route("/errors-data/{file}", download)]
