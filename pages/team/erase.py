"""The Erase page."""

from contextlib import suppress
from itertools import islice

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.text import counted, plain
from memeaudit.workflows import memes
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.maintenance import erasure, purging
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_NAMED = 10


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Erase",
        "Removes a meme's text, author, reports' reasons, notes, features and each picture that no other meme uses. "
        "Its id, its verdicts and a line in the log stay.",
    )
    key = st.session_state.get("erasing")
    with suppress(NotFound):  # An erasure drops every job that has ended, even its own if it was cancelled.
        if key and (job := follow_job(workspace, key)) and job.result and not purging.leftovers(workspace):
            st.success(f"Erased {counted(job.result['erased'], 'meme')}.")
    for sentence in purging.leftovers(workspace):
        st.warning(plain(f"An erasure is not complete. {sentence}"))
    with st.container(border=True, width=640, key=f"erase-{key}"):
        way = st.segmented_control("Choose memes", ["By id", "By author", "By age"], default="By id", required=True)
        if way == "By author":
            author = st.text_input("All posts of this author", placeholder="name, or source:name", key=f"author-{key}")
            keys, days = memes.posts_of(workspace, author) if author.strip() else [], None
            if keys and (note := memes.namesakes_note(workspace, author)):
                st.warning(plain(note))
        elif way == "By id":
            lines = st.text_area("Ids, one a line", placeholder="id, or source:id", key=f"ids-{key}").splitlines()
            keys = [memes.resolve(workspace, line.strip(), withdrawn=True) for line in lines if line.strip()]
            days = None
        else:
            keys, days = [], st.number_input("All that came in more than this many days ago", 1, 36500, 365)
        if reposts := erasure.reposts(workspace, user, keys=keys, older_than_days=days):
            too = st.checkbox(f"Also erase {counted(len(reposts), 'meme')} with the same picture or content")
            names = ", ".join(islice(reposts.values(), _NAMED)) + (" and more" if len(reposts) > _NAMED else "")
            st.caption(plain(names if too else f"Otherwise people can still see it in {names}."))
            keys += reposts if too else []
        number = erasure.count(workspace, user, keys=keys, older_than_days=days)
        sure = st.checkbox("I know that this cannot be undone", key=f"sure-{key}-{keys}-{days}", disabled=not number)
        if st.button(f"Erase {counted(number, 'meme')}", type="primary", disabled=not (number and sure)):
            st.session_state["erasing"] = erasure.start(workspace, user, keys=keys, older_than_days=days)
            st.rerun()
