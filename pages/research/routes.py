"""The route of the Errors page's downloads."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


def download(request: Request) -> Response:
    from memeaudit.pages.research.errors import downloads  # Its pandas and SciPy would slow every server's start.

    return downloads.download(request)


ROUTES = [Route("/errors-data/{file}", download)]
