"""Authoring a confounder: change the caption or the picture, see it rendered and scored, and save it."""

import base64
from typing import Any

import streamlit as st

from memeaudit.pages.pairs.widgets import ask_for_label
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.memes import show_caption, show_label, show_picture, show_score
from memeaudit.pages.parts.progress import follow_job, job_in_url
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import LABELS, plain
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.pairs import authoring
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

PICTURE_HEIGHT = 300
CHANGES = ("Change the caption", "Change the picture")


def render(workspace: Workspace, user: Person, meme: MemeView) -> None:
    original, editor, result = st.columns(3, gap="medium")
    with original:
        st.subheader("Original", anchor=False)
        show_picture(meme, height=PICTURE_HEIGHT)
        show_caption(meme.caption)
        if meme.score is not None:
            show_score(meme.score, meme.version.threshold)
        show_label(meme)
    if meme.label is None:
        with editor:
            layout.empty(user, "Decide this meme first", "A confounder has the opposite label of its original.")
            ask_for_label(workspace, user, meme)
        return
    wanted = LABELS[1 - meme.label].lower()
    # The URL names the draft's job, or that of an edit in What if, so that a reload keeps either.
    draft, edit = (job_in_url(workspace, user, name, meme.key) for name in ("draft", "edit"))
    last = _change_in(draft.arguments if draft else edit.arguments.get("change", {}) if edit else {})
    draft_key = draft.key if draft else None
    with editor, shown_errors():
        st.subheader(f"Make it {wanted}", anchor=False)
        if change := _ask_for_change(workspace, meme, last) or (None if draft else last):
            draft_key = authoring.request_draft(workspace, user, meme.key, **change)
            st.query_params["draft"] = str(draft_key)
    with result:
        st.subheader("Confounder", anchor=False)
        if draft_key is None:
            layout.empty(
                user, "No preview yet", "Change one thing and press Preview. Nothing is stored until you save."
            )
        elif follow_job(workspace, draft_key, cancellable=False, every=0.3):
            with shown_errors():
                _offer_to_save(workspace, user, draft_key, wanted)


def _change_in(arguments: dict[str, Any]) -> dict[str, Any]:
    """A job's change, as `request_draft` takes it."""
    if upload := arguments.get("upload"):
        return {"picture": base64.b64decode(upload)}
    return {name: arguments[name] for name in ("caption", "lender_key") if arguments.get(name) is not None}


def _ask_for_change(workspace: Workspace, meme: MemeView, last: dict[str, Any]) -> dict[str, Any] | None:
    new_picture = bool(last) and "caption" not in last
    start = CHANGES[1 if new_picture or not meme.picture else 0]
    what = layout.switch("What to change", CHANGES, default=start, key=f"author-change-{meme.key}")
    with st.form(f"author-{meme.key}", border=False):
        if what == CHANGES[0]:
            caption = st.text_area(
                "New caption",
                last.get("caption", meme.caption),
                height=150,
                key=f"author-caption-{meme.key}",
                persist_state="page",
                help="It replaces the printed caption. A line break separates the top text from the bottom text.",
            )
            return {"caption": caption} if st.form_submit_button("Preview") else None
        upload = st.file_uploader("New picture")
        reference = st.text_input("Or the picture of another meme", placeholder="Its id, or source:id").strip()
        if not st.form_submit_button("Preview"):
            return None
    if upload:
        return {"picture": upload.getvalue()}
    if reference:
        return {"lender_key": memes.resolve(workspace, reference)}
    if new_picture:
        return last
    raise UserError("Upload a picture, or give the id of a meme.")


def _offer_to_save(workspace: Workspace, user: Person, job_key: int, wanted: str) -> None:
    draft = authoring.finished_draft(workspace, user, job_key)
    show_picture(draft.picture, height=PICTURE_HEIGHT)
    show_caption(draft.caption)
    if draft.proba is None:
        st.caption("The model gave no verdict on this draft.")
    else:
        show_score(draft.proba, draft.threshold)
    if draft.left_out:
        st.caption(plain(f"The font cannot print {draft.left_out}. The model still reads it in the caption."))
    if st.button(f"Save as {wanted}, with its pair", type="primary", key=f"save-draft-{job_key}"):
        key = authoring.save_draft(workspace, user, job_key)
        st.query_params.from_dict({"meme": str(draft.origin_key), "view": "matches", "with": str(key)})
        rerun_with("Saved the new meme and its pair.")
