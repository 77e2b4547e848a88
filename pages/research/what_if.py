"""The What if page: edit a meme's caption or picture, and see the new score and explanation beside the old."""

from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from memeaudit.model.api.contract import Ability
from memeaudit.pages import navigation
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.memes import key_in_url, pick_meme, show_caption, show_modalities, show_picture, show_score
from memeaudit.pages.parts.progress import explanation_of, job_for, job_in_url, was_asked
from memeaudit.pages.parts.session import current_user, shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows import memes
from memeaudit.workflows.audit import what_if
from memeaudit.workflows.audit.what_if import Edit
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

PICTURE_HEIGHT = 270
PATIENCE_SECONDS = 1.5


def render(workspace: Workspace, user: Person) -> None:
    st.html(html.stylesheet("research"))
    if (key := key_in_url("meme")) is None:
        layout.heading("What if", "Edit a caption, swap a picture or hide a region, and see how the score moves.")
        pick_meme(workspace, user, "Choose a meme", link="/what-if?meme=")
        return
    meme = memes.view(workspace, user, key, version_name=st.query_params.get("version"))
    with layout.row():
        st.title(plain(f"What if: {meme.name}"), anchor=False)
        about = {"key": str(meme.key), "version": meme.version.name}
        st.page_link(navigation.page("meme"), label="Open the meme", query_params=about)
        st.button("Another meme", icon=":material/arrow_back:", on_click=st.query_params.clear)
    st.caption(plain(f"Scored by version {meme.version.name}. Nothing that you change here is stored."))
    if meme.blind:
        layout.empty(user, "Blind mode is on", "Decide this meme first, or turn blind mode off.", go_to="preferences")
        return
    before, editor = st.columns([1, 2], gap="medium")
    with before:
        _show_original(workspace, user, meme)
    with editor:
        _edit_and_score(workspace, meme, meme.version.can(Ability.PIXELS))


@st.fragment
def _edit_and_score(workspace: Workspace, meme: MemeView, reads_pictures: bool) -> None:
    user, edit = current_user(), Edit()
    editor, after = st.columns(2, gap="medium")
    with editor, shown_errors():
        _heading("Your edit")
        edit = _ask_for_edit(workspace, user, meme, reads_pictures)
    with after, shown_errors():
        heading = _heading("After")
        if edit:
            _show_edited(workspace, user, meme, edit, heading)
        else:
            st.query_params.pop("edit", None)
            layout.empty(user, "No edit yet", "Change the caption, swap the picture or hide a region.")


def _heading(title: str) -> DeltaGenerator:
    row = layout.row()
    row.subheader(title, anchor=False, width="content")
    return row


def _start_over(widget_key: str) -> None:
    st.session_state["what-if-round"] = widget_key
    st.query_params.pop("edit", None)


def _edit_in_url(workspace: Workspace, user: Person, meme: MemeView) -> tuple[Edit, str]:
    """What the controls start from after a reload, with the name of the meme that lends its picture."""
    job = job_in_url(workspace, user, "edit", meme.key)
    edit = what_if.edit_in(job.arguments["change"]) if job and "change" in job.arguments else Edit()
    lenders = memes.view_many(workspace, user, [edit.lender_key]) if edit.lender_key else []
    return edit, lenders[0].name if lenders else ""


def _ask_for_edit(workspace: Workspace, user: Person, meme: MemeView, reads_pictures: bool) -> Edit:
    # A new round gives new widgets, which is the only way to empty an uploader.
    widget_key = f"{meme.key}-{meme.revision}-{st.session_state.setdefault('what-if-round', 0)}"
    if f"caption-{widget_key}" not in st.session_state:
        st.session_state["what-if-start"] = _edit_in_url(workspace, user, meme)
    start, lender_name = st.session_state["what-if-start"]
    typed = st.text_area(
        "Caption",
        meme.caption if start.caption is None else start.caption,
        height=120,
        key=f"caption-{widget_key}",
        help="It replaces the printed caption too. A line break separates the top text from the bottom text.",
    )
    caption = None if typed.strip() == meme.caption.strip() else typed
    with st.container(horizontal=True):
        # Leaving the box sends the caption, so this button needs no action of its own.
        st.button("Score", type="primary")
        st.button("Start over", on_click=_start_over, args=(widget_key,))
    if not reads_pictures:
        st.caption("This version reads a detector's region features, so only the caption can change.")
        return Edit(caption)
    reprint = st.checkbox(
        "Print the caption in the picture",
        value=start.reprint,
        key=f"reprint-{widget_key}",
        help="The picture encoder reads print. Without this, the picture keeps whatever it says now.",
    )
    hidden = None
    if st.toggle("Hide a region", start.hidden is not None, key=f"hide-{widget_key}"):
        regions = meme.explanation["regions"] if meme.explanation else []
        strongest = max(regions, key=lambda region: abs(region["score"]), default={"box": [0.25, 0.25, 0.75, 0.75]})
        left, top, right, bottom = (round(100 * edge) for edge in start.hidden or strongest["box"])
        left, right = st.slider("From left to right", 0, 100, (left, right), format="%d%%", key=f"across-{widget_key}")
        top, bottom = st.slider("From top to bottom", 0, 100, (top, bottom), format="%d%%", key=f"down-{widget_key}")
        hidden = (left / 100, top / 100, right / 100, bottom / 100)
    upload, lender_key = None, None
    if st.toggle("Swap the picture", start.swaps_picture, key=f"swap-{widget_key}"):
        file = st.file_uploader("New picture", key=f"upload-{widget_key}")
        lender = st.text_input(
            "Or the picture of another meme", lender_name, placeholder="Its id, or source:id", key=f"from-{widget_key}"
        )
        upload = file.getvalue() if file else None
        lender_key = memes.resolve(workspace, lender.strip()) if lender.strip() and not file else None
        if start.upload and not (file or lender_key):
            # No page can fill an uploader.
            st.caption("The picture that you uploaded before is still in use.")
            upload = start.upload
    return Edit(caption, lender_key, upload, hidden, reprint)


def _show_original(workspace: Workspace, user: Person, meme: MemeView) -> None:
    _heading("Before")
    shown = st.container()
    explanation = meme.explanation or explanation_of(workspace, user, meme)
    with shown:
        show_picture(meme, explanation=explanation, height=PICTURE_HEIGHT)
        if meme.prediction and meme.score is not None:
            show_score(meme.score, meme.version.threshold, meme.prediction.members)
        if explanation:
            show_modalities(explanation)
        show_caption(meme.caption, explanation)


def _show_edited(workspace: Workspace, user: Person, meme: MemeView, edit: Edit, heading: DeltaGenerator) -> None:
    def request() -> int:
        key = what_if.request_score(workspace, user, meme.key, edit, version_name=meme.version.name)
        st.query_params["edit"] = str(key)  # At once, as a reload may come before the score.
        return key

    this_edit = ("what-if", meme.key, meme.revision, meme.version.key, hash(edit))
    scoring = job_for(workspace, this_edit, request, patience=PATIENCE_SECONDS)
    if scoring is None:
        return
    if key_in_url("edit") != scoring.key:
        st.query_params["edit"] = str(scoring.key)
    outcome = what_if.outcome(workspace, user, scoring.key)
    if meme.score is not None:
        heading.html(html.render("what_if_change.html", before=meme.score, after=outcome.proba, meme=meme))
    scored = st.container(key="what-if-score").empty()

    def show(explanation: dict[str, Any] | None) -> None:
        with scored.container():
            show_picture(outcome.picture or meme, explanation=explanation, height=PICTURE_HEIGHT)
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
    _offer_confounder(meme, edit, scoring.key)


def _offer_confounder(meme: MemeView, edit: Edit, job_key: int) -> None:
    changes_one_side = edit.hidden is None and (edit.caption is None) == edit.swaps_picture
    if changes_one_side and meme.label is not None:
        # A link, because `st.switch_page` can leave the app blank while the explanation's fragment still runs.
        st.page_link(
            navigation.page("pairs"),
            label="Make it a confounder",
            icon=":material/compare:",
            help="If your edit flips the label, keep it as a new meme, paired with this one.",
            query_params={"meme": str(meme.key), "view": "author", "edit": str(job_key)},
        )
