"""What an admin sees under their own alerts: who subscribes, and where their messages go."""

from urllib.parse import urljoin

import streamlit as st

from pages.parts import layout
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import plain, when
from workflows.alerts import destinations, subscriptions
from workflows.alerts.destinations import Recipient
from workflows.permissions import Person
from workflows.team import accounts
from workflows.workspace import Workspace

_STATE_COLOURS = {"active": "green", "failing": "red"}


def render(workspace: Workspace, user: Person) -> None:
    listing, adding = st.columns([3, 2], gap="medium")
    with listing:
        if recipients := destinations.list_recipients(workspace, user):
            with st.container(border=True):
                st.subheader("Who gets alerts", anchor=False)
                for recipient in recipients:
                    with shown_errors():
                        _recipient(workspace, user, recipient)
        else:
            layout.empty(user, "Nobody subscribes yet", "Each person subscribes on this page.")
    with adding:
        _set_destination(workspace, user)


def _recipient(workspace: Workspace, user: Person, recipient: Recipient) -> None:
    person, subscription = recipient.person, recipient.subscription
    facts = [
        *([f"From {subscription.threshold:.2f}", *subscription.categories] if subscription else []),
        f"by {recipient.service}" if recipient.service else "in the app only",
        f"last sent {when(recipient.sent_at)}" if recipient.sent_at else "",
    ]
    with st.container(horizontal=True, vertical_alignment="center", key=f"recipient-{person.key}"):
        with st.container(gap=None):
            st.text(person.name)
            st.caption(plain(" · ".join(filter(None, facts))))
        st.badge(recipient.state.capitalize(), color=_STATE_COLOURS.get(recipient.state, "gray"))  # type: ignore[arg-type]
        testing = recipient.service and st.button("Send a test", key=f"test-{person.key}")
        removing = recipient.service and st.button("Stop sending", key=f"stop-{person.key}")
    if testing:
        with st.spinner("Waiting for the service"):
            destinations.send_test(workspace, user, person)
        rerun_with("The service took the test message.")
    if removing:
        destinations.remove(workspace, user, person)
        rerun_with(f"{person.name} now gets alerts in the app only.")


def _set_destination(workspace: Workspace, user: Person) -> None:
    names = [person.name for person in accounts.list_accounts(workspace, user) if not person.disabled] or [user.name]
    with st.form("destination", clear_on_submit=True), shown_errors():
        st.subheader("Send to email or chat", anchor=False)
        name = st.selectbox("Whose alerts", names)
        url = st.text_input("Apprise URL", placeholder="slack://…, mailtos://…, ntfys://…", autocomplete="off")
        address = st.text_input(
            "This app's address, for the links",
            destinations.app_address(workspace) or urljoin(st.context.url or "", "/"),
            autocomplete="off",
        )
        st.caption("The URL holds secrets, so it is not shown again.")
        if st.form_submit_button("Set the destination", type="primary"):
            person = subscriptions.person_named(workspace, name)
            service = destinations.set_destination(workspace, user, person, url, address=address)
            rerun_with(f"The alerts of {name} also go by {service}.")
