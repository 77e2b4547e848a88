"""What an admin sees under their own alerts: who subscribes, and where their messages go."""

from urllib.parse import urljoin

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import plain, when
from memeaudit.workflows.alerts import destinations, subscriptions
from memeaudit.workflows.alerts.destinations import Recipient
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    listing, adding = st.columns([3, 2], gap="medium")
    with listing:
        recipients = destinations.list_recipients(workspace, user)
        nobody = ("Nobody subscribes yet", "Each person subscribes on this page.")
        layout.listing(workspace, user, "Who gets alerts", recipients, _recipient, if_empty=nobody)
    with adding:
        _set_destination(workspace, user)


def _recipient(workspace: Workspace, user: Person, recipient: Recipient) -> None:
    person, subscription = recipient.person, recipient.subscription
    facts = [
        *([f"From {subscription.threshold:.2f}", *subscription.categories] if subscription else []),
        f"by {recipient.service}" if recipient.service else "in the app only",
        f"last sent {when(recipient.sent_at)}" if recipient.sent_at else "",
    ]
    with layout.row(key=f"recipient-{person.key}"):
        with st.container(gap=None):
            st.text(person.name)
            st.caption(plain(" · ".join(filter(None, facts))))
            if recipient.stopped:
                st.caption(f":red[{plain(recipient.stopped)}]")
        layout.delivery_badge(recipient.state)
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
    with layout.form("destination", "Send to email or chat", clear_on_submit=True):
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
