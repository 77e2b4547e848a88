"""The Accounts page."""

import os
import shlex
import subprocess

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import once, rerun_with, shown_errors
from memeaudit.workflows.permissions import Person, Role
from memeaudit.workflows.serving.site import LOGIN_COOKIE
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import Workspace

_ROLES = {
    Role.MODERATOR: "Reviews memes and records pairs.",
    Role.RESEARCHER: "Also imports, exports, studies errors and trains.",
    Role.LEAD: "Also rules, sets the policy, and sees quarantine, the dashboard and the log.",
    Role.ADMIN: "Also manages accounts, platforms and erasure.",
}


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Accounts", "Disabling an account logs it out and frees its memes. Its decisions stay.")
    people = accounts.list_accounts(workspace, user)
    if not people:
        layout.empty(
            user,
            "No accounts yet",
            "Make the first admin with the command below. From then on everyone logs in, and you add the others here.",
        )
        as_typed = subprocess.list2cmdline if os.name == "nt" else shlex.join
        command = f"memeaudit users add NAME --role admin --workspace {as_typed([str(workspace.root)])}"
        st.code(command, language=None, wrap_lines=True)
        return
    listing, adding = st.columns([3, 2], gap="medium")
    with listing.container(border=True):
        for person in people:
            _account(workspace, user, person)
    # A new form after each success, so that one person's password is not given to the next.
    with adding.form(f"add-{len(people)}"), shown_errors():
        st.subheader("Add a person", anchor=False)
        name = st.text_input("Name", autocomplete="off")
        password = st.text_input(f"Password, at least {accounts.SHORTEST_PASSWORD} characters", type="password")
        role = st.radio("Role", _ROLES, format_func=str.capitalize, captions=list(_ROLES.values()))
        if st.form_submit_button("Add", type="primary"):
            rerun_with(f"Added {once(accounts.add, workspace, user, name, role, password).name}.")


def _account(workspace: Workspace, user: Person, person: Person) -> None:
    with layout.row(key=f"account-{person.key}"):
        st.text(person.name, width="stretch")
        if person.disabled:
            st.badge("Disabled", color="gray")
        st.badge(person.role.capitalize(), color="violet")
        with st.popover("Change"), st.form(f"change-{person.key}", border=False, clear_on_submit=True), shown_errors():
            role = st.selectbox("Role", _ROLES, list(_ROLES).index(person.role), format_func=str.capitalize, width=280)
            password = st.text_input("New password, if wanted", type="password")
            disabled = st.checkbox("Disabled", person.disabled)
            if st.form_submit_button("Save", type="primary"):
                if password:
                    accounts.set_password(
                        workspace, user, person.name, password, login=st.context.cookies.get(LOGIN_COOKIE)
                    )
                accounts.change(workspace, user, person.name, role=role, disabled=disabled)
                rerun_with(f"Changed {person.name}.")
