"""The Known memes page: the PDQ hash lists that the team takes from others, and its own."""

from functools import partial
from pathlib import PurePath

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import current_user, rerun_with, shown_errors
from memeaudit.pages.parts.text import counted, when
from memeaudit.workflows.known_memes import hash_lists
from memeaudit.workflows.known_memes.hash_lists import HashListView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_REFRESH_SECONDS = 3


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Known memes",
        "A copy of a meme that your team judged hateful is flagged and comes first in review. "
        "So does a meme on another team's hash list. A person still decides each one.",
    )
    lists = hash_lists.listed(workspace, user)
    listing, sharing = st.columns([3, 2], gap="medium")
    with listing:
        checking = any(each.checking for each in lists)
        st.fragment(_hash_lists, run_every=_REFRESH_SECONDS if checking else None)(workspace)
    with sharing:
        _importing(workspace, user, max((each.key for each in lists), default=0))
        _exporting(workspace, user)


def _hash_lists(workspace: Workspace) -> None:
    user = current_user()
    nothing = ("No hash lists yet", "Import a list of PDQ hashes that another team has shared with you.")
    layout.listing(workspace, user, "Imported lists", hash_lists.listed(workspace, user), _hash_list, if_empty=nothing)


def _hash_list(workspace: Workspace, user: Person, shown: HashListView) -> None:
    with layout.row(key=f"hash-list-{shown.key}"):
        with st.container(gap=None):
            st.text(shown.name)
            st.caption(f"{shown.size:,} hash{'es' * (shown.size != 1)} · imported {when(shown.created_at)}")
        if shown.checking:
            st.badge("Checking the queue", color="gray")
        else:
            st.badge(f"{counted(shown.matches, 'meme')} matched", color="orange" if shown.matches else "gray")
        with st.popover("Remove", key=f"removing-hash-list-{shown.key}"):
            st.caption("Its flags are taken back. To have the list again, you will need its file.")
            if st.button("Remove this list", type="primary", key=f"remove-hash-list-{shown.key}"):
                hash_lists.remove(workspace, user, shown.name)
                rerun_with(f"Removed {shown.name}.")


def _importing(workspace: Workspace, user: Person, newest: int) -> None:
    with layout.form(f"import-hashes-{newest}", "Import a list"):
        file = st.file_uploader("Text, CSV or JSON with PDQ hashes of 64 hexadecimal digits", max_upload_size=100)
        name = st.text_input("Name on the card", placeholder="The file's name", max_chars=hash_lists.LONGEST_NAME)
        replace = st.checkbox("Replace the list that has this name")
        if st.form_submit_button("Import", type="primary"):
            if file is None:
                st.error("Choose a file first.", icon=":material/error:")
                return
            name = name or PurePath(file.name).stem
            rerun_with(hash_lists.import_list(workspace, user, name, file.getvalue(), replace=replace))


def _exporting(workspace: Workspace, user: Person) -> None:
    with st.container(border=True), shown_errors():
        st.subheader("Share your own", anchor=False)
        size = hash_lists.own_list(workspace, user).count("\n")
        st.caption("One hash for each picture that your team judged hateful. It holds no picture, text or name.")
        st.download_button(
            f"Download {size:,} hash{'es' * (size != 1)}",
            partial(hash_lists.export, workspace, user),
            "known-memes.pdq.txt",
            "text/plain",
            on_click="ignore",
            icon=":material/download:",
            disabled=not size,
        )
