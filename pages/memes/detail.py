"""One meme's own page, at a URL that can be shared."""

import streamlit as st

from pages import navigation
from pages.parts import html, layout
from pages.parts.memes import key_in_url, show_caption, show_label, show_modalities, show_picture
from pages.parts.progress import explanation_of, job_for
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import LABELS, VERDICTS, plain
from workflows import entities, memes
from workflows.memes import MemeView, Status
from workflows.permissions import Permission, Person
from workflows.review import deciding, history, referrals
from workflows.review.deciding import Details, Verdict
from workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    if (key := key_in_url("key")) is None:
        layout.empty(user, "No meme chosen", "Pick one from the gallery.", go_to="memes")
        return
    meme = memes.view(workspace, user, key, version_name=st.query_params.get("version"))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(plain(meme.name), anchor=False, width="content")
        show_label(meme)
        _actions(workspace, user, meme)
    picture, facts, people = st.columns([5, 4, 3], gap="medium")
    opinions = history.of_meme(workspace, user, meme)
    with picture:
        marks = [entry.region for entry in opinions.entries if entry.live and entry.region]
        show_picture(meme, explanation=meme.explanation, marks=marks, height=500)
    with facts:
        st.html(html.part("score", meme))
        show_caption(meme.caption, meme.explanation)
        _show_reasons(workspace, user, meme)
        if meme.post or meme.link or meme.reports:
            st.html(html.part("post", meme))
        _show_entities(workspace, user, meme)
    with people:
        st.html(html.render("record.html", meme=meme, opinions=opinions, about=_about(meme)))
    if user.may(Permission.AUDIT) and not meme.blind:
        from pages.research import inspection  # Moderators never need its imports.

        inspection.render(workspace, user, meme)


def _about(meme: MemeView) -> dict[str, object]:
    about = {
        "Splits": ", ".join(meme.splits),
        "Imported label": "" if meme.imported_label is None else LABELS[meme.imported_label],
        "Caption": {"ocr": "read from the picture", "edited": "fixed by a person"}.get(meme.caption_origin, ""),
        "Version": meme.version.name,
    }
    return {name: value for name, value in (about | (meme.extras or {})).items() if value not in ("", None)}


def _show_entities(workspace: Workspace, user: Person, meme: MemeView) -> None:
    need = ("entities", meme.key, meme.revision, entities.vocabulary(workspace))
    if job := job_for(workspace, need, lambda: entities.request(workspace, user, meme.key)):
        st.html(html.render("entities.html", found=job.result))


def _show_reasons(workspace: Workspace, user: Person, meme: MemeView) -> None:
    can_be_explained = meme.version.folder and not (meme.blind or meme.score_error)
    if meme.explanation or (meme.prediction and (meme.explanation_error or not meme.version.folder)):
        st.html(html.part("reasons", meme))
    elif can_be_explained and (explanation := explanation_of(workspace, user, meme)):
        show_modalities(explanation)


def _actions(workspace: Workspace, user: Person, meme: MemeView) -> None:
    with st.popover("Decide", icon=":material/gavel:"), shown_errors():
        _decide(workspace, user, meme)
    with st.popover("Fix the caption", icon=":material/edit:"), st.form("caption", border=False), shown_errors():
        caption = st.text_area("Caption", meme.caption, width=420, key=f"caption-{meme.key}-{meme.revision}")
        if st.form_submit_button("Save the caption", type="primary"):
            memes.fix_caption(workspace, user, meme.key, caption)
            rerun_with("Saved. The meme is scored again.")
    if st.button("Find pairs", icon=":material/compare:"):
        st.switch_page(navigation.page("pairs"), query_params={"meme": str(meme.key)})
    with st.popover("More"), shown_errors():
        _refer(workspace, user, meme)


def _decide(workspace: Workspace, user: Person, meme: MemeView) -> None:
    with st.form("decide", border=False, clear_on_submit=True, enter_to_submit=False):
        verdicts = [verdict for verdict in VERDICTS if verdict != Verdict.ESCALATE]
        verdict = st.radio("Verdict", verdicts, index=None, format_func=VERDICTS.__getitem__)
        note = st.text_input("Note", width=320)
        ruling = user.may(Permission.LEAD) and st.checkbox("As a ruling, which settles the label", value=True)
        if st.form_submit_button("Save the decision", type="primary"):
            if verdict is None:
                st.warning("Choose a verdict first.")
                return
            deciding.decide(workspace, user, meme.key, Verdict(verdict), ruling=ruling, details=Details(note=note))
            rerun_with("Decision saved.")


def _refer(workspace: Workspace, user: Person, meme: MemeView) -> None:
    with st.form("appeal", border=False, clear_on_submit=True):
        reason = st.text_input("Reason for an appeal", width=320)
        if st.form_submit_button("Appeal to a lead"):
            referrals.appeal(workspace, user, meme.key, reason)
            rerun_with("A lead will rule on it.")
    if meme.status == Status.SETTLED and user.may(Permission.SEND_BACK) and st.button("Send back to review"):
        referrals.send_back(workspace, user, [meme.key])
        rerun_with("It is in the queue again.")
    if meme.quarantined and st.button("End the quarantine"):
        referrals.release(workspace, user, meme.key)
        rerun_with("It is back.")
    if not meme.quarantined and st.button("Quarantine", help="Hides it from all but leads, and from exports."):
        referrals.quarantine(workspace, user, meme.key)
        if not user.may(Permission.LEAD):
            st.query_params.clear()
        rerun_with("It is in quarantine.")
