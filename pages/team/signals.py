"""The Signals page: what the team looks for in pictures and text."""

from functools import cache

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.filters import by_label, choose_memes
from memeaudit.pages.parts.memes import show_gallery
from memeaudit.pages.parts.progress import job_for
from memeaudit.pages.parts.session import once, rerun_with, shown_errors
from memeaudit.pages.parts.text import counted
from memeaudit.workflows import memes
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import settings
from memeaudit.workflows.signals import catalogue, drafts, matches, previews
from memeaudit.workflows.signals.catalogue import Signal
from memeaudit.workflows.signals.drafts import SignalDraft, SignalKind
from memeaudit.workflows.workspace import Workspace

PAGE = 12
_KINDS = {SignalKind.PICTURE: "In the picture", SignalKind.TERM: "Coded term"}
_PATIENCE_SECONDS = 1.5


def render(workspace: Workspace, user: Person) -> None:
    require(user, Permission.LEAD)
    signals = catalogue.listed(workspace)
    opened = st.query_params.get("signal")
    signal = next((each for each in signals if str(each.key) == opened), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            layout.heading("Signals", "Symbols, objects, scenes and coded terms that the review card points out.")
        if signal or opened == "new":
            st.button("All signals", icon=":material/arrow_back:", on_click=_open, args=(None,))
        else:
            st.button("New signal", icon=":material/add:", type="primary", on_click=_open, args=("new",))
    if signal or opened == "new":
        _editor(workspace, user, signal)
    else:
        _overview(workspace, user, signals)


def _open(signal: int | str | None) -> None:
    st.query_params.from_dict({"signal": str(signal)} if signal else {})


def _use(draft: SignalDraft) -> str:
    if draft.counts_towards_starter:
        return "Counts in the starter's score"
    return "Hint on the card" if draft.on_card else "Not on the card"


def _overview(workspace: Workspace, user: Person, signals: list[Signal]) -> None:
    with layout.row():
        kind = layout.switch("Kind", {"all": "All"} | _KINDS, default="all", key="signal-kind")
        words = st.text_input(
            "Search", placeholder="Search", label_visibility="collapsed", icon=":material/search:", width=240
        )
        st.space("stretch")
        if catalogue.missing_built_in(signals) and st.button("Add the missing built-in signals"):
            rerun_with(f"Added {counted(catalogue.restore_built_in(workspace, user), 'signal')}.")
    totals = matches.totals(workspace, user)
    shown = [
        signal
        for signal in sorted(signals, key=lambda each: (not each.on_card, each.key not in totals))
        if kind in ("all", signal.kind)
        and words.strip().casefold() in f"{signal.name} {signal.wording} {signal.meaning}".casefold()
    ]
    if not shown:
        layout.empty(user, "No signal here", "Try other words, or add a signal.")
        return
    rows = [
        {
            "Name": signal.name,
            "Memes": totals.get(signal.key, 0),
            "Use": _use(SignalDraft.of(signal)),
            "Kind": _KINDS[signal.kind],
            "Meaning": signal.meaning,
        }
        for signal in shown
    ]
    st.caption("Select a signal to open it.")
    picked = st.dataframe(rows, height=min(500, 38 + 35 * len(rows)), on_select="rerun", selection_mode="single-cell")
    if cells := picked.selection.cells:
        _open(shown[cells[0][0]].key)
        st.rerun()


def _editor(workspace: Workspace, user: Person, signal: Signal | None) -> None:
    saved = SignalDraft.of(signal) if signal else SignalDraft(SignalKind.PICTURE, "", "")
    writing, finding = st.columns([1, 2], gap="medium")
    with writing.container(border=True), shown_errors():
        draft = _fields(saved, f"signal-{signal.key if signal else 'new'}")
        with layout.row():
            saving = st.button("Save", type="primary")
            removing = signal and _offer_removing(signal)
        if saving:
            _open(once(catalogue.save, workspace, user, draft, key=signal.key if signal else None).key)
            rerun_with("Saved.")
        if signal and removing:
            catalogue.remove(workspace, user, signal.key)
            _open(None)
            rerun_with(f"Removed {signal.name}.")
    with finding, shown_errors():
        if signal and catalogue.criteria(draft) == catalogue.criteria(signal):
            _matches(workspace, user, signal)
        else:
            _preview(workspace, user, draft)


def _fields(saved: SignalDraft, key: str) -> SignalDraft:
    kind = layout.switch("Kind", _KINDS, default=saved.kind, key=f"{key}-kind")
    pictured = kind == SignalKind.PICTURE
    wording = st.text_input(
        "Description" if pictured else "Spellings, with commas between them",
        saved.wording,
        placeholder="a burning cross" if pictured else "1488, 14/88",
        max_chars=drafts.LONGEST_WORDING,
        key=f"{key}-wording",
    )
    name = st.text_input("Name", saved.name, max_chars=drafts.LONGEST_NAME, key=f"{key}-name")
    meaning = st.text_area("Meaning", saved.meaning, height=80, max_chars=drafts.LONGEST_MEANING, key=f"{key}-meaning")
    least = saved.least_strength
    if pictured:
        about = "Raise it if harmless pictures match, and lower it if some are missed."
        least = st.slider("Least strength", *drafts.STRENGTHS, least, 0.1, "%.1f", key=f"{key}-least", help=about)
    on_card = st.toggle("Show it on the review card", saved.on_card, key=f"{key}-on-card")
    if saved.counts_towards_starter:
        st.caption("The starter counts this symbol in its score. A change here affects only what the card points out.")
    return SignalDraft(kind, name, wording, meaning, on_card, least)


def _preview(workspace: Workspace, user: Person, draft: SignalDraft) -> None:
    if not draft.wording.strip():
        advice = "The best matches show here. Describe things and never people: looks tell nobody's faith or origin."
        layout.empty(user, "What should be found?", advice)
        return
    if draft.kind == SignalKind.TERM:
        notes = dict.fromkeys(previews.newest_with_term(workspace, user, draft.wording), "")
    elif job := job_for(
        workspace,
        ("signal", draft.wording),
        lambda: previews.request_pictures(workspace, user, draft.wording),
        patience=_PATIENCE_SECONDS,
    ):
        notes = {
            key: f"{'Matches' if strength >= draft.least_strength else 'Too weak'} · strength {strength:.1f}"
            for key, strength in previews.best_pictures(workspace, user, job.result or {}).items()
        }
    else:
        return
    if notes:
        st.subheader("The best matches", anchor=False)
        show_gallery(memes.view_many(workspace, user, list(notes)), notes=notes)
    else:
        layout.empty(user, "Nothing matches yet", "Once it is saved, the signal also checks each new meme.")


def _matches(workspace: Workspace, user: Person, signal: Signal) -> None:
    sees_scores = not settings.read(workspace).hides_scores_from(user)
    with (controls := layout.row()):
        chosen = choose_memes(workspace, with_score=sees_scores, more=by_label if sees_scores else None)
    count = cache(lambda: matches.count(workspace, user, signal.key, chosen))
    checking = signal.checked_to is not None and memes.any_exist(workspace)
    if checking:
        st.fragment(_wait_for_worker, run_every=1)(workspace, signal.key)
    with layout.paged(count, PAGE, key=f"page-{signal.key}-{hash(chosen)}") as offset:
        found = matches.matching_memes(workspace, user, signal.key, chosen, offset=offset, limit=PAGE)
        notes = {key: f"Strength {strength:.1f}" for key, strength in found.items() if signal.direction}
        if found:
            show_gallery(memes.view_many(workspace, user, list(found)), notes=notes)
        elif not checking:
            layout.empty(user, "No meme matches", "The signal also checks each new meme.")
    with controls:
        st.space("stretch")
        st.text(counted(count(), "meme"))


def _offer_removing(signal: Signal) -> bool:
    with st.popover("Remove", key=f"removing-signal-{signal.key}"):
        st.caption("Its words and its matches are forgotten. The memes stay.")
        return st.button("Remove this signal", type="primary")


def _wait_for_worker(workspace: Workspace, key: int) -> None:
    if not any(each.key == key and each.checked_to is not None for each in catalogue.listed(workspace)):
        st.rerun()
    st.caption("Checking the workspace's memes…")
