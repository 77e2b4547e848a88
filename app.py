"""The Streamlit entry: `streamlit run app.py`, which is also what `memeaudit serve` does."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

import streamlit as st
from starlette.middleware import Middleware

from interfaces import api
from interfaces.web import files, login, memory, probes, welcome
from interfaces.web.guard import Guard
from pages import navigation
from pages.parts.session import show_error, site
from pages.research import routes as research
from pages.review import sync
from workflows.background.processes import NO_WORKER_VARIABLE, supervised_worker
from workflows.serving import logs


@asynccontextmanager
async def lifespan(_app: st.App) -> AsyncIterator[None]:
    memory.give_back_freed()
    logs.configure()
    with nullcontext() if os.environ.get(NO_WORKER_VARIABLE) else supervised_worker(site().workspace):
        welcome.announce(site(), st.get_option("server.port"))
        yield


def main() -> None:
    navigation.run()


app = st.App(
    main,
    lifespan=lifespan,
    routes=[*probes.ROUTES, *login.ROUTES, *files.ROUTES, *sync.ROUTES, *research.ROUTES, *api.ROUTES],
    middleware=[*probes.MIDDLEWARE, Middleware(Guard, site=site)],
    exception_handlers=files.ERROR_HANDLERS,
    on_script_error=show_error,
)
