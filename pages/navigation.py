"""The pages, and who sees which."""

import importlib
from dataclasses import dataclass

import streamlit as st

from pages.parts import alerts, html
from pages.parts.session import current_user, show_confirmation, shown_errors, site
from workflows.alerts import inbox
from workflows.permissions import Permission, Person, require


@dataclass(frozen=True)
class Entry:
    title: str
    module: str
    icon: str
    permission: Permission
    section: str = ""
    listed: bool = True


# By URL path. A page's module is imported when the page is first opened.
PAGES = {
    "review": Entry("Review", "review.desk", "gavel", Permission.REVIEW),
    "memes": Entry("Memes", "memes.browse", "grid_view", Permission.VIEW),
    "meme": Entry("Meme", "memes.detail", "image", Permission.VIEW, listed=False),
    "pairs": Entry("Pairs", "pairs", "compare", Permission.PAIR),
    "alerts": Entry("Alerts", "alerts", "notifications", Permission.REVIEW),
    "errors": Entry("Errors", "research.errors", "troubleshoot", Permission.AUDIT, "Research"),
    "what-if": Entry("What if", "research.what_if", "science", Permission.AUDIT, "Research"),
    "models": Entry("Models", "models", "model_training", Permission.TRAIN, "Research"),
    "import": Entry("Import", "data.importing", "upload", Permission.IMPORT, "Data"),
    "export": Entry("Export", "data.exporting", "download", Permission.EXPORT, "Data"),
    "dashboard": Entry("Dashboard", "team.dashboard", "monitoring", Permission.OVERSEE, "Team"),
    "policy": Entry("Policy", "team.policy", "policy", Permission.LEAD, "Team"),
    "log": Entry("Log", "team.log", "receipt_long", Permission.OVERSEE, "Team"),
    "accounts": Entry("Accounts", "team.accounts", "group", Permission.ADMINISTER, "Team"),
    "platforms": Entry("Platforms", "team.platforms", "webhook", Permission.ADMINISTER, "Team"),
    "erase": Entry("Erase", "team.erase", "delete_forever", Permission.ADMINISTER, "Team"),
    "history": Entry("History", "review.history", "history", Permission.REVIEW, "You"),
    "preferences": Entry("Preferences", "review.preferences", "tune", Permission.VIEW, "You"),
}


def may_open(user: Person, path: str) -> bool:
    return user.may(PAGES[path].permission)


def page(path: str, *, hidden: bool = False, count: int = 0) -> st.Page:
    """For `st.page_link` and `st.switch_page`."""
    entry = PAGES[path]

    def render() -> None:
        user = current_user()
        with shown_errors():
            require(user, entry.permission)
            importlib.import_module(f"pages.{entry.module}").render(site().workspace, user)

    return st.Page(
        render,
        title=f"{entry.title} ({count:,})" if count else entry.title,
        icon=f":material/{entry.icon}:",
        url_path=path,
        default=path == "review",
        visibility="hidden" if hidden or not entry.listed else "visible",
    )


def run() -> None:
    st.set_page_config(layout="wide", page_icon=html.ASSETS / "icon.svg")
    user = current_user()
    news = inbox.news(site().workspace, user)
    counts = {"alerts": news.count} if news else {}
    sections: dict[str, list[st.Page]] = {}
    for path, entry in PAGES.items():
        allowed = may_open(user, path)
        listed = page(path, hidden=not allowed, count=counts.get(path, 0))
        sections.setdefault(entry.section if allowed else "", []).append(listed)
    chosen = st.navigation(sections, position="top")
    st.set_page_config(page_title=f"{chosen.title} · memeaudit")
    st.logo(str(html.ASSETS / "logo.svg"))
    st.html(html.styles(user))
    show_confirmation()
    if news:
        with st.container(key="alerts-watch"):
            alerts.watch()
    chosen.run()
