"""Authoring a confounder: change the caption or the picture, see it rendered and scored, and save it."""

from typing import Any

import streamlit as st

from pages.pairs.showing import ask_for_label
from pages.parts import layout
from pages.parts.memes import show_caption, show_draft, show_label, show_picture, show_score
from pages.parts.progress import follow_job
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import LABELS, plain
from workflows import memes
from workflows.errors import Refusal
from workflows.memes import MemeView
from workflows.pairs import authoring
from workflows.permissions import Person
from workflows.workspace import Workspace

PICTURE_HEIGHT = 300
CHANGES = ("Change the caption", "Change the picture")


def render(workspace: Workspace, user: Person, meme: MemeView) -> None:
    original, editor, result = st.columns(3, gap="medium")
    with original:
        st.subheader("Original", anchor=False)
        show_picture(meme, height=PICTURE_HEIGHT)
        show_caption(meme.caption)
        if meme.prediction:
            show_score(meme.prediction.proba, meme.version.threshold)
        show_label(meme)
    if meme.label is None:
        with editor:
            layout.empty(user, "Decide this meme first", "A confounder has the opposite label of its original.")
            ask_for_label(workspace, user, meme)
        return
    wanted = LABELS[1 - meme.label].lower()
    state = f"draft-{meme.key}"
    with editor, shown_errors():
        st.subheader(f"Make it {wanted}", anchor=False)
        if change := _ask_for_change(workspace, meme):
            st.session_state.pop(state, None)
            st.session_state[state] = authoring.request_draft(workspace, user, meme.key, **change)
    with result:
        st.subheader("Confounder", anchor=False)
        if state not in st.session_state:
            layout.empty(
                user, "No preview yet", "Change one thing and press Preview. Nothing is stored until you save."
            )
        elif job := follow_job(workspace, st.session_state[state], cancellable=False, every=0.3):
            with shown_errors():
                _offer_to_save(workspace, user, job.key, wanted)


def _ask_for_change(workspace: Workspace, meme: MemeView) -> dict[str, Any] | None:
    what = st.segmented_control(
        "What to change",
        CHANGES,
        default=CHANGES[0 if meme.picture else 1],
        required=True,
        label_visibility="collapsed",
    )
    with st.form(f"author-{meme.key}", border=False):
        if what == CHANGES[0]:
            caption = st.text_area(
                "New caption",
                meme.caption,
                height=150,
                help="It replaces the printed caption. A line break separates the top text from the bottom text.",
            )
            return {"caption": caption} if st.form_submit_button("Preview") else None
        upload = st.file_uploader("New picture")
        reference = st.text_input("Or the picture of another meme", placeholder="Its id, or source:id").strip()
        if not st.form_submit_button("Preview"):
            return None
    if upload:
        return {"picture": upload.getvalue()}
    if not reference:
        raise Refusal("Upload a picture, or give the id of a meme.")
    return {"lender_key": memes.resolve(workspace, reference)}


def _offer_to_save(workspace: Workspace, user: Person, job_key: int, wanted: str) -> None:
    draft = authoring.finished_draft(workspace, user, job_key)
    show_draft(draft.picture, height=PICTURE_HEIGHT)
    show_caption(draft.caption)
    show_score(draft.proba, draft.threshold)
    if draft.left_out:
        st.caption(plain(f"The font cannot print {draft.left_out}. The model still reads it in the caption."))
    if st.button(f"Save as {wanted}, with its pair", type="primary", key=f"save-draft-{job_key}"):
        key = authoring.save_draft(workspace, user, job_key)
        del st.session_state[f"draft-{draft.origin_key}"]
        st.query_params.update({"view": "matches", "with": str(key)})
        rerun_with("Saved the new meme and its pair.")
