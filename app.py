"""The Streamlit entry: `streamlit run app.py`, which is also what `memeaudit serve` does."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import streamlit as st
from starlette.middleware import Middleware

from memeaudit.interfaces import api
from memeaudit.interfaces.web import connections, files, login, memory, probes, welcome
from memeaudit.interfaces.web.guard import Guard
from memeaudit.pages import navigation
from memeaudit.pages.parts.session import show_error, site
from memeaudit.pages.research import routes as research
from memeaudit.pages.review import sync
from memeaudit.workflows.background import logs
from memeaudit.workflows.background.processes import NO_WORKER_VARIABLE, supervised_worker


@asynccontextmanager
async def lifespan(_app: st.App) -> AsyncIterator[None]:
    memory.limit_malloc_arenas()
    memory.started()
    logs.configure()
    connections.close_stalled_headers()
    with nullcontext() if os.environ.get(NO_WORKER_VARIABLE) else supervised_worker(site().workspace):
        welcome.announce(site(), st.get_option("server.port"))
        yield


def main() -> None:
    navigation.run()


app = st.App(
    main,
    lifespan=lifespan,
    routes=[*probes.ROUTES, *login.ROUTES, *files.ROUTES, *sync.ROUTES, *research.ROUTES, *api.ROUTES],
    middleware=[*probes.MIDDLEWARE, Middleware(connections.BodyDeadline), Middleware(Guard, site=site)],
    exception_handlers=files.ERROR_HANDLERS,
    on_script_error=show_error,
)
