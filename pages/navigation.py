"""The pages, and who sees which."""

import importlib
from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from memeaudit.pages.parts import alerts, browser_history, html
from memeaudit.pages.parts.session import current_user, show_confirmation, shown_errors, site
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.errors import NotFound, TransientError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.serving.site import LOGIN_COOKIE

REFRESH_SECONDS = 5


@dataclass(frozen=True)
class PageSpec:
    title: str
    module: str
    icon: str
    permission: Permission
    section: str = ""
    listed: bool = True


# By URL path. A page's module is imported when the page is first opened.
PAGES = {
    "review": PageSpec("Review", "review.desk", "gavel", Permission.REVIEW),
    "memes": PageSpec("Memes", "memes.browse", "grid_view", Permission.VIEW),
    "meme": PageSpec("Meme", "memes.detail", "image", Permission.VIEW, listed=False),
    "pairs": PageSpec("Pairs", "pairs", "compare", Permission.PAIR),
    "alerts": PageSpec("Alerts", "alerts", "notifications", Permission.REVIEW),
    "errors": PageSpec("Errors", "research.errors", "troubleshoot", Permission.AUDIT, "Research"),
    "what-if": PageSpec("What if", "research.what_if", "science", Permission.AUDIT, "Research"),
    "models": PageSpec("Models", "models", "model_training", Permission.TRAIN, "Research"),
    "import": PageSpec("Import", "data.importing", "upload", Permission.IMPORT, "Data"),
    "export": PageSpec("Export", "data.exporting", "download", Permission.EXPORT, "Data"),
    "dashboard": PageSpec("Dashboard", "team.dashboard", "monitoring", Permission.OVERSEE, "Team"),
    "policy": PageSpec("Policy", "team.policy", "policy", Permission.LEAD, "Team"),
    "signals": PageSpec("Signals", "team.signals", "radar", Permission.LEAD, "Team"),
    "known-memes": PageSpec("Known memes", "team.known_memes", "fingerprint", Permission.LEAD, "Team"),
    "statements": PageSpec("Statements", "team.statements", "description", Permission.LEAD, "Team"),
    "log": PageSpec("Log", "team.log", "receipt_long", Permission.OVERSEE, "Team"),
    "accounts": PageSpec("Accounts", "team.accounts", "group", Permission.ADMINISTER, "Team"),
    "platforms": PageSpec("Platforms", "team.platforms", "webhook", Permission.ADMINISTER, "Team"),
    "erase": PageSpec("Erase", "team.erase", "delete_forever", Permission.ADMINISTER, "Team"),
    "history": PageSpec("History", "review.history", "history", Permission.REVIEW, "You"),
    "preferences": PageSpec("Preferences", "review.preferences", "tune", Permission.VIEW, "You"),
}


def may_open(user: Person, path: str) -> bool:
    return user.may(PAGES[path].permission)


def page(path: str, *, hidden: bool = False) -> st.Page:
    """For `st.page_link`."""
    entry = PAGES[path]

    def render() -> None:
        user = current_user()
        with shown_errors():
            require(user, entry.permission)
            if _has_version_in_url():
                importlib.import_module(f"memeaudit.pages.{entry.module}").render(site().workspace, user)

    return st.Page(
        render,
        title=entry.title,
        icon=f":material/{entry.icon}:",
        url_path=path,
        default=path == "review",
        visibility="hidden" if hidden or not entry.listed else "visible",
    )


def _has_version_in_url() -> bool:
    """False, after offering a way on, if the URL names a version that this workspace lacks."""
    try:
        if name := st.query_params.get("version"):
            versions.find(site().workspace, name)
    except NotFound as error:
        st.error(plain(str(error)), icon=":material/error:")
        if st.button("Show the active version", type="primary"):
            del st.query_params["version"]
            st.rerun()
        return False
    return True


@st.fragment(run_every=REFRESH_SECONDS)
def _keep_current() -> None:
    """Follows the shields and the count of alerts, without drawing the page anew under the person's hands."""
    # The last styles stay through an outage or an ended login, so that no picture loses its blur.
    with suppress(TransientError):
        if user := site().identify(st.context.cookies.get(LOGIN_COOKIE)):
            st.session_state["styles"] = html.styles(user) + alerts.menu_style(alerts.announce(site().workspace, user))
    # Styles alone would be put outside the fragment.
    st.html(st.session_state.get("styles", "") + "<span></span>")


def run() -> None:
    st.set_page_config(layout="wide", page_icon=html.ASSETS / "icon.svg")
    user = current_user()
    sections: dict[str, list[st.Page]] = {}
    for path, entry in PAGES.items():
        allowed = may_open(user, path)
        listed = page(path, hidden=not allowed)
        sections.setdefault(entry.section if allowed else "", []).append(listed)
    chosen = st.navigation(sections, position="top")
    browser_history.restore_params(chosen.url_path)
    st.set_page_config(page_title=f"{chosen.title} · memeaudit")
    st.logo(str(html.ASSETS / "logo.svg"))
    st.html(html.styles(user))
    with st.container(key="alerts-watch"):
        _keep_current()
    show_confirmation()
    chosen.run()
