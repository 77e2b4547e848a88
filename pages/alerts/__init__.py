"""The Alerts page: a person's alerts and their subscription."""

import streamlit as st

from memeaudit.pages.alerts import destinations
from memeaudit.pages.navigation import REFRESH_SECONDS
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.session import current_user, rerun_with
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.alerts import inbox, subscriptions
from memeaudit.workflows.alerts.destinations import Recipient, own
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Alerts", "Hear of undecided memes that pass your own threshold. An alert never shows the meme.")
    recipient = own(workspace, user)
    listing, choosing = st.columns([3, 2], gap="medium")
    with listing:
        if recipient.paused:
            layout.empty(user, "No alerts in blind mode", "An alert would give a meme's score away.")
        elif recipient.subscription is None:
            layout.empty(user, "You get no alerts yet", "Choose a threshold and subscribe.")
        else:
            _alerts(workspace)
    with choosing:
        _subscription(workspace, user, recipient)
    if user.may(Permission.ADMINISTER):
        destinations.render(workspace, user)


@st.fragment(run_every=REFRESH_SECONDS)
def _alerts(workspace: Workspace) -> None:
    user = current_user()
    if not (bursts := inbox.digests(workspace, user)):
        layout.empty(user, "Nothing has passed your threshold", "Memes that are scored from now on are listed here.")
        return
    news = inbox.news(workspace, user) or inbox.AlertSummary()
    with st.container(border=True):
        with layout.row(f"{news.count:,} new" if news.count else "Nothing new"):
            st.button("Mark all as read", disabled=not news.count, on_click=_mark_read, args=(workspace, news.newest))
        st.html(html.stylesheet("alerts") + html.render("alerts.html", bursts=bursts))
        if sum(map(len, bursts)) == inbox.NEWEST:
            st.caption(f"These are the newest {inbox.NEWEST:,}. Review has every undecided meme, by its score.")


def _mark_read(workspace: Workspace, newest: int) -> None:
    inbox.mark_read(workspace, current_user(), up_to=newest)
    st.rerun()  # For the count in the menu.


def _subscription(workspace: Workspace, user: Person, recipient: Recipient) -> None:
    old, known = recipient.subscription, subscriptions.categories(workspace)
    chosen = old.categories if old else []
    with layout.form("subscription", "Your subscription"):
        threshold = st.slider(
            "Your threshold", 0.0, 1.0, old.threshold if old else subscriptions.DEFAULT_THRESHOLD, 0.01
        )
        if known or chosen:
            chosen = st.multiselect("Categories", sorted({*known, *chosen}), chosen, placeholder="All")
        if not known:
            st.caption("The active version suggests no categories, so only the score counts.")
        elif chosen and not {*chosen} & {*known}:
            st.caption("The active version suggests none of these, so only the score counts.")
        minutes = st.number_input(
            "Minutes between messages",
            1,
            subscriptions.MOST_MINUTES,
            old.minutes if old else subscriptions.DEFAULT_MINUTES,
            help="What comes in between becomes one digest.",
        )
        st.caption(_where(recipient))
        with st.container(horizontal=True):
            saving = st.form_submit_button("Save" if old else "Subscribe", type="primary", disabled=recipient.paused)
            ending = old and st.form_submit_button("Unsubscribe")
        if saving:
            subscriptions.subscribe(workspace, user, threshold=threshold, chosen=chosen, minutes=minutes)
            rerun_with("Saved. It counts for memes that are scored from now on.")
        if ending:
            subscriptions.unsubscribe(workspace, user)
            rerun_with("You get no more alerts.")


def _where(recipient: Recipient) -> str:
    if recipient.service is None:
        return "You get them here. An admin can also have them sent to your email or chat."
    failing = " :red[The last message was not taken.]" if recipient.failing else ""
    return f"You get them here, and by {plain(recipient.service)}.{failing}"
