"""One meme's own page, at a URL that can be shared."""

from collections.abc import Iterator

import streamlit as st

from memeaudit.formats.datasets.columns import VOTES
from memeaudit.formats.tables.rows import as_text
from memeaudit.model.api.contract import Ability
from memeaudit.pages import navigation
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.memes import key_in_url, show_caption, show_label, show_modalities, show_picture
from memeaudit.pages.parts.on_screen import last_shown
from memeaudit.pages.parts.progress import explanation_of, job_for
from memeaudit.pages.parts.session import current_user, rerun_with, shown_errors
from memeaudit.pages.parts.text import LABELS, VERDICTS, counted, plain
from memeaudit.workflows import memes
from memeaudit.workflows.audit import entities
from memeaudit.workflows.memes import MemeView, Status
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.retrain import object_tags
from memeaudit.workflows.review import deciding, history, referrals
from memeaudit.workflows.review.deciding import Details, Verdict
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    if (key := key_in_url("key")) is None:
        layout.empty(user, "No meme chosen", "Pick one from the gallery.", go_to="memes")
        return
    meme = memes.view(workspace, user, key, version_name=st.query_params.get("version"))
    seen = last_shown(f"meme-{meme.key}", meme.revision)
    with layout.row():
        st.title(plain(meme.name), anchor=False, width="content")
        show_label(meme)
        _actions(workspace, user, meme, seen)
    if meme.quarantined:
        with st.container(border=True), layout.row(), shown_errors():
            _settle_quarantine(workspace, user, meme, seen)
    picture, facts, people = st.columns([5, 4, 3], gap="medium")
    opinions = history.of_meme(workspace, user, meme)
    with picture:
        marks = [entry.region for entry in opinions.entries if entry.live and entry.region]
        show_picture(meme, explanation=meme.explanation, marks=marks, height=500)
    with facts:
        st.html(f'<div class="ma-stack">{html.part("score", meme)}{html.part("more_text", meme)}</div>')
        show_caption(meme.caption, meme.explanation)
        _show_reasons(workspace, user, meme)
        if meme.has_context:
            st.html(html.part("post", meme))
        _show_entities(workspace, user, meme)
    with people:
        st.html(html.render("record.html", meme=meme, opinions=opinions, about=_about(meme)))
    if user.may(Permission.AUDIT) and not meme.blind:
        from memeaudit.pages.research import inspection  # Moderators never need its imports.

        inspection.render(workspace, user, meme)


def _about(meme: MemeView) -> list[tuple[str, str]]:
    about = {
        "Splits": ", ".join(meme.splits),
        "Imported label": "" if meme.imported_label is None else LABELS[meme.imported_label],
        "Caption": {"ocr": "read from the picture", "edited": "fixed by a person"}.get(meme.caption_origin, ""),
        "Version": meme.version.name,
    }
    extras = dict(meme.extras or {})
    if isinstance(votes := extras.get(VOTES), dict) and votes.keys() <= extras.keys():
        del extras[VOTES]  # They were gathered from columns, which have their own lines.
    columns = [line for name, value in extras.items() for line in _lines(name, value)]
    return [(name, value) for name, value in (*about.items(), *columns) if value]


def _lines(name: str, value: object) -> Iterator[tuple[str, str]]:
    """An imported column may be nested. Each of its parts gets a line."""
    if isinstance(value, dict):
        for part, inner in value.items():
            yield from _lines(f"{name} · {part}", inner)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for number, inner in enumerate(value, 1):
            yield from _lines(f"{name} {number}", inner)
    else:
        yield name, ", ".join(as_text(each) for each in (value if isinstance(value, list) else [value]))


def _show_entities(workspace: Workspace, user: Person, meme: MemeView) -> None:
    need = ("entities", meme.key, meme.revision, object_tags.vocabulary(workspace))
    if job := job_for(workspace, need, lambda: entities.request(workspace, user, meme.key)):
        st.html(html.render("entities.html", found=job.result))


def _show_reasons(workspace: Workspace, user: Person, meme: MemeView) -> None:
    can_be_explained = meme.version.can(Ability.NEW_INPUTS) and not (meme.blind or meme.score_error)
    if meme.explanation or (meme.prediction and (meme.explanation_error or not meme.version.can(Ability.NEW_INPUTS))):
        st.html(html.part("reasons", meme))
    elif can_be_explained and (explanation := explanation_of(workspace, user, meme)):
        show_modalities(explanation)


def _actions(workspace: Workspace, user: Person, meme: MemeView, seen: int) -> None:
    """`seen` is the revision that was on screen when the person clicked."""
    with st.popover("Decide", icon=":material/gavel:"), shown_errors():
        _decide(workspace, user, meme, seen)
    with st.popover("Fix the caption", icon=":material/edit:"), st.form("caption", border=False), shown_errors():
        caption = st.text_area("Caption", meme.caption, width=420, key=f"caption-{meme.key}-{meme.revision}")
        if st.form_submit_button("Save the caption", type="primary"):
            memes.fix_caption(workspace, user, meme.key, caption, revision=seen)
            rerun_with("Saved. The meme is scored again.")
    about = {"meme": str(meme.key)}
    st.page_link(navigation.page("pairs"), label="Find pairs", icon=":material/compare:", query_params=about)
    with st.popover("More"), shown_errors():
        _refer(workspace, user, meme, seen)


def _decide(workspace: Workspace, user: Person, meme: MemeView, seen: int) -> None:
    # A new form follows a saved decision. One that is refused keeps its note.
    form = f"decide-{meme.key}-{st.session_state.get('decisions-saved', 0)}"
    with st.form(form, border=False, enter_to_submit=False):
        verdicts = [verdict for verdict in VERDICTS if verdict != Verdict.ESCALATE]
        verdict = st.radio("Verdict", verdicts, index=None, format_func=VERDICTS.__getitem__)
        note = st.text_input("Note", width=320)
        ruling = user.may(Permission.LEAD) and st.checkbox("As a ruling, which settles the label", value=True)
        if st.form_submit_button("Save the decision", type="primary"):
            if verdict is None:
                st.warning("Choose a verdict first.")
                return
            deciding.decide(
                workspace, user, meme.key, Verdict(verdict), ruling=ruling, revision=seen, details=Details(note=note)
            )
            st.session_state["decisions-saved"] = st.session_state.get("decisions-saved", 0) + 1
            rerun_with("Decision saved.")


def _refer(workspace: Workspace, user: Person, meme: MemeView, seen: int) -> None:
    with st.form("appeal", border=False, clear_on_submit=True):
        reason = st.text_input("Reason for an appeal", width=320)
        if st.form_submit_button("Appeal to a lead"):
            referrals.appeal(workspace, user, meme.key, reason, revision=seen)
            rerun_with("A lead will rule on it.")
    if meme.status == Status.SETTLED and user.may(Permission.SEND_BACK) and st.button("Send back to review"):
        referrals.send_back(workspace, user, [meme.key])
        rerun_with("It is in the queue again.")
    if not meme.quarantined and st.button("Quarantine", icon=":material/lock:"):
        _ask_before_quarantine(workspace, meme)


@st.dialog("Put this meme in quarantine?")
def _ask_before_quarantine(workspace: Workspace, meme: MemeView) -> None:
    user = current_user()
    others = referrals.count_with_same_content(workspace, user, meme.key)
    same = "picture" if meme.picture else "text"
    present = f"{counted(others, 'other meme')} now, and any that comes later" if others else "any that comes later"
    st.write(
        f"It is hidden from all but leads, and from exports and training. So is every meme with the same {same}: "
        f"{present}. Only a lead can end the quarantine."
    )
    with layout.row(), shown_errors():
        if st.button("Put it in quarantine", type="primary"):
            referrals.quarantine(workspace, user, meme.key)
            if not user.may(Permission.LEAD):
                st.query_params.clear()
            rerun_with("It is in quarantine.")
        if st.button("Cancel"):
            st.rerun()


def _settle_quarantine(workspace: Workspace, user: Person, meme: MemeView, seen: int) -> None:
    is_new = referrals.is_new_quarantine(workspace, user, meme.key)
    others = referrals.count_with_same_content(workspace, user, meme.key)
    state = "**New in quarantine.**" if is_new else "**Kept in quarantine.**"
    reach = f" What you choose also holds for {counted(others, 'other meme')} like it." if others else ""
    st.markdown(f":material/lock: {state} Only leads see it.{reach}", width="stretch")
    if is_new and st.button("Keep it in quarantine", type="primary"):
        referrals.keep_in_quarantine(workspace, user, meme.key, revision=seen)
        rerun_with("It stays in quarantine.")
    if st.button("End the quarantine"):
        referrals.release(workspace, user, meme.key, revision=seen)
        rerun_with("It is back.")
