"""The What if page: edit a meme's caption or picture, and see the new score and explanation beside the old."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages import navigation
from pages.parts import html, layout
from pages.parts.memes import key_in_url, pick_meme, show_caption, show_draft, show_modalities, show_picture, show_score
from pages.parts.progress import explanation_of, job_for, was_asked
from pages.parts.session import current_user, shown_errors
from pages.parts.text import plain
from workflows import memes
from workflows.audit import what_if
from workflows.audit.what_if import Edit
from workflows.memes import MemeView
from workflows.pairs import authoring
from workflows.permissions import Person
from workflows.workspace import Workspace

PICTURE_HEIGHT = 270
PATIENCE_SECONDS = 1.5


def render(workspace: Workspace, user: Person) -> None:
    st.html(f"<style>{html.asset('styles/research.css')}</style>")
    if (key := key_in_url("meme")) is None:
        layout.heading("What if", "Edit a caption, swap a picture or hide a region, and see how the score moves.")
        pick_meme(workspace, user, "Choose a meme", link="/what-if?meme=")
        return
    meme = memes.view(workspace, user, key, version_name=st.query_params.get("version"))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(f"What if: {meme.name}"), anchor=False)
        about = {"key": str(meme.key), "version": meme.version.name}
        st.page_link(navigation.page("meme"), label="Open the meme", query_params=about)
        st.button("Another meme", icon=":material/arrow_back:", on_click=st.query_params.clear)
    st.caption(plain(f"Scored by version {meme.version.name}. Nothing that you change here is stored."))
    if meme.blind:
        layout.empty(user, "Blind mode is on", "Decide this meme first, or turn blind mode off.", go_to="preferences")
        return
    before, bench = st.columns([1, 2], gap="medium")
    with before:
        _show_original(workspace, user, meme)
    with bench:
        _edit_and_score(workspace, meme, what_if.reads_pictures(workspace, meme.version))


@st.fragment
def _edit_and_score(workspace: Workspace, meme: MemeView, reads_pictures: bool) -> None:
    user, edit = current_user(), Edit()
    editor, after = st.columns(2, gap="medium")
    with editor, shown_errors():
        _heading("Your edit")
        edit = _ask_for_edit(workspace, meme, reads_pictures)
    with after, shown_errors():
        heading = _heading("After")
        if edit:
            _show_edited(workspace, user, meme, edit, heading)
        else:
            layout.empty(user, "No edit yet", "Change the caption, swap the picture or hide a region.")


def _heading(title: str) -> DeltaGenerator:
    row = st.container(horizontal=True, vertical_alignment="center")
    row.subheader(title, anchor=False, width="content")
    return row


def _ask_for_edit(workspace: Workspace, meme: MemeView, reads_pictures: bool) -> Edit:
    # A new round gives new widgets, which is the only way to empty an uploader.
    turn = f"{meme.key}-{meme.revision}-{st.session_state.setdefault('what-if-round', 0)}"
    typed = st.text_area(
        "Caption",
        meme.caption,
        height=120,
        key=f"caption-{turn}",
        help="It replaces the printed caption too. A line break separates the top text from the bottom text.",
    )
    caption = None if typed.strip() == meme.caption.strip() else typed
    with st.container(horizontal=True):
        # Leaving the box sends the caption, so this button needs no action of its own.
        st.button("Score", type="primary")
        st.button("Start over", on_click=st.session_state.update, args=({"what-if-round": turn},))
    if not reads_pictures:
        st.caption("This version reads a detector's region features, so only the caption can change.")
        return Edit(caption)
    reprint = st.checkbox(
        "Print the caption in the picture",
        value=True,
        key=f"reprint-{turn}",
        help="The picture encoder reads print. Without this, the picture keeps whatever it says now.",
    )
    hidden = None
    if st.toggle("Hide a region", key=f"hide-{turn}"):
        regions = meme.explanation["regions"] if meme.explanation else []
        strongest = max(regions, key=lambda region: abs(region["score"]), default={"box": [0.25, 0.25, 0.75, 0.75]})
        left, top, right, bottom = (round(100 * edge) for edge in strongest["box"])
        left, right = st.slider("From left to right", 0, 100, (left, right), format="%d%%", key=f"across-{turn}")
        top, bottom = st.slider("From top to bottom", 0, 100, (top, bottom), format="%d%%", key=f"down-{turn}")
        hidden = (left / 100, top / 100, right / 100, bottom / 100)
    upload, lender_key = None, None
    if st.toggle("Swap the picture", key=f"swap-{turn}"):
        file = st.file_uploader("New picture", key=f"upload-{turn}")
        lender = st.text_input("Or the picture of another meme", placeholder="Its id, or source:id", key=f"from-{turn}")
        upload = file.getvalue() if file else None
        lender_key = memes.resolve(workspace, lender.strip()) if lender.strip() and not file else None
    return Edit(caption, lender_key, upload, hidden, reprint)


def _show_original(workspace: Workspace, user: Person, meme: MemeView) -> None:
    _heading("Before")
    shown = st.container()
    explanation = meme.explanation or explanation_of(workspace, user, meme)
    with shown:
        show_picture(meme, explanation=explanation, height=PICTURE_HEIGHT)
        if meme.prediction:
            show_score(meme.prediction.proba, meme.version.threshold, meme.prediction.members)
        if explanation:
            show_modalities(explanation)
        show_caption(meme.caption, explanation)


def _show_edited(workspace: Workspace, user: Person, meme: MemeView, edit: Edit, heading: DeltaGenerator) -> None:
    scoring = job_for(
        workspace,
        ("what-if", meme.key, meme.revision, meme.version.key, hash(edit)),
        lambda: what_if.request_score(workspace, user, meme.key, edit, version_name=meme.version.name),
        patience=PATIENCE_SECONDS,
    )
    if scoring is None:
        return
    outcome = what_if.outcome(workspace, user, scoring.key)
    if meme.prediction:
        heading.html(html.render("what_if_change.html", before=meme.prediction.proba, after=outcome.proba, meme=meme))
    scored = st.container(key="what-if-score").empty()

    def show(explanation: dict[str, Any] | None) -> None:
        with scored.container():
            if outcome.picture:
                show_draft(outcome.picture, explanation=explanation, height=PICTURE_HEIGHT)
            else:
                show_picture(meme, explanation=explanation, height=PICTURE_HEIGHT)
            show_score(outcome.proba, meme.version.threshold, outcome.members)
            if explanation:
                show_modalities(explanation)
            show_caption(outcome.caption, explanation)

    need = ("what-if-explanation", scoring.key)
    if not was_asked(need):
        show(None)  # The score first: asking for the explanation takes a moment.
    explaining = job_for(workspace, need, lambda: what_if.request_explanation(workspace, user, scoring.key))
    show(explaining.result if explaining else None)
    if outcome.left_out:
        st.caption(plain(f"The font cannot print {outcome.left_out}. The model still reads it in the caption."))
    _offer_confounder(workspace, user, meme, edit)


def _offer_confounder(workspace: Workspace, user: Person, meme: MemeView, edit: Edit) -> None:
    changes_one_side = edit.hidden is None and (edit.caption is None) == edit.swaps_picture
    if changes_one_side and meme.label is not None:
        flips = "If your edit flips the label, keep it as a new meme, paired with this one."
        if st.button("Make it a confounder", icon=":material/compare:", help=flips):
            st.session_state[f"draft-{meme.key}"] = authoring.request_draft(
                workspace, user, meme.key, caption=edit.caption, picture=edit.upload, lender_key=edit.lender_key
            )
            st.switch_page(navigation.page("pairs"), query_params={"meme": str(meme.key), "view": "author"})
