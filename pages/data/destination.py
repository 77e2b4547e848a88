"""The controls that say where an upload's memes go."""

from typing import Any

import streamlit as st

from memeaudit.formats.datasets.columns import LABEL_MEANINGS
from memeaudit.pages.data import mapping
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.ingest import uploads
from memeaudit.workflows.ingest.known_sources import KnownSource
from memeaudit.workflows.ingest.uploads import Preview, Upload
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def known_source(workspace: Workspace, user: Person, upload: Upload) -> KnownSource | None:
    """The source that already holds the upload's memes. Where that is sure, it is chosen with its mapping."""
    question = (upload, mapping.chosen(upload).encoding)
    if st.session_state.get("import-known-source", (None,))[0] != question:
        with st.spinner("Looking for these memes…"):
            known = uploads.known_source(workspace, user, *question)
        st.session_state["import-known-source"] = (question, known)
        if known and known.is_sure and not st.session_state.get(f"source-{upload.token}"):
            _choose(upload, known)
    return st.session_state["import-known-source"][1]


def controls(upload: Upload, preview: Preview, known: KnownSource | None) -> dict[str, Any]:
    """Returns the import's options."""

    def kept(name: str) -> dict[str, Any]:
        return {"key": f"{name}-{upload.token}", "persist_state": "page"}

    st.subheader("Where they go", anchor=False)
    one, other = st.columns(2)
    source = one.text_input(
        "Source",
        placeholder=preview.source or "As the file says",
        help="A meme is known by its source and its id.",
        **kept("source"),
    ).strip()
    split = other.text_input("Split", placeholder="As the files say", **kept("split"))
    if known and known.name != (source or preview.source):
        holds = "some of these memes" if known.is_sure else "the same pictures or ids"
        st.info(plain(f"The source {known.name} already holds {holds}. In another source they are stored again."))
        st.button(plain(f"Add to {known.name}"), on_click=_choose, args=(upload, known))
    elif known and known.is_sure:
        st.caption(plain(f"{known.name} already holds some of these memes. They are not stored again."))
    meaning = st.selectbox(
        "The labels are about",
        LABEL_MEANINGS,
        index=None,
        placeholder=f"{preview.label_meaning}, as this layout says"
        if preview.label_meaning
        else "As the source's, else hate",
        accept_new_options=True,
        help="Training never mixes labels that mean different things unless you choose so.",
        **kept("meaning"),
    )
    return {
        "source": source or None,
        "split": split.strip() or None,
        "label_meaning": meaning,
        "measure_only": st.checkbox("For measuring only: never train on this source", **kept("measure")),
        "update": st.checkbox(
            "Update stored memes that differ",
            help="Their earlier caption, picture or label is kept as a revision.",
            **kept("update"),
        ),
    }


def _choose(upload: Upload, known: KnownSource) -> None:
    st.session_state[f"source-{upload.token}"] = known.name
    if known.split:
        st.session_state[f"split-{upload.token}"] = known.split
    mapping.adopt(upload, known.table)
