"""Two versions side by side."""

from typing import Any

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.pages.models.choices import activate_button, ask_meanings, choose_memes, show_caveats, show_table
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.filters import choose_labels
from memeaudit.pages.parts.memes import show_gallery
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.text import capitalised, counted, plain
from memeaudit.workflows import memes
from memeaudit.workflows.evaluation import comparison, formatting
from memeaudit.workflows.evaluation.comparison import Comparison
from memeaudit.workflows.evaluation.measuring import ScoredMeme
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_TILES = 6


def render(workspace: Workspace, user: Person) -> None:
    names = versions.names_with(workspace, Ability.SCORES)
    if len(names) < 2:
        advice = "Train a version, or import one under Versions. It is then shown here beside the active one."
        layout.empty(user, "Only one version so far", advice)
        return
    active = versions.find(workspace).name
    new, old, labels, source, split = st.columns(5)
    candidate = new.selectbox("Version", names, key="candidate", persist_state="page")
    others = [name for name in names if name != candidate]
    earlier = versions.way_back(workspace)
    likeliest = next(name for name in (active, earlier and earlier.name, others[0]) if name in others)
    reference = old.selectbox("Against", others, index=others.index(likeliest), key="reference", persist_state="page")
    with labels:
        label_choice = choose_labels(workspace, user, key="comparison-labels")
    chosen = choose_memes(workspace, source, split, **label_choice)
    result = comparison.compared(workspace, user, candidate, reference, chosen, **label_choice)
    unscored = {name: result.unscored.get(name, []) for name in (candidate, reference)}
    with st.container():
        if offer_scoring(workspace, user, unscored, key="comparison"):
            return
    if (meanings := ask_meanings(result.candidate.meanings, key="comparison-meanings")) is None:
        return
    if meanings:
        result = comparison.compared(workspace, user, candidate, reference, chosen, meanings=meanings, **label_choice)
    choosable = comparison.without_test_memes(workspace, result)
    test_memes = len(result.candidate.rows) - len(choosable.candidate.rows)
    if not (chosen.sources or chosen.splits) and comparison.can_tell([row.label for row in choosable.candidate.rows]):
        result = choosable
    on_test_memes = bool(test_memes) and result is not choosable
    report = comparison.report(result)
    with layout.row(plain(report["verdict"] if report["n"] else "No memes to compare on yet")):
        if candidate != active:
            _offer_to_activate(workspace, user, candidate, on_test_memes=on_test_memes)
    if on_test_memes:
        st.caption(
            f"Test memes among these: {test_memes:,}. A version that is chosen by them has no fair final figure left, "
            "so choose by the cross-validated AUROC."
        )
    elif test_memes:
        st.caption(
            f"Test memes left out, to keep them for a final figure: {test_memes:,}. Choose their split to see it."
        )
    if not report["n"]:
        st.caption(
            "A fair comparison needs labelled memes that neither version was trained on, scored by both. "
            + ("Score them with the button above." if result.unscored else "Review more memes, or import a test set.")
        )
        return
    _figures(report)
    fixes, breaks = st.columns(2, gap="large")
    with fixes:
        _changes(workspace, user, result, "Fixes", result.fixes)
    with breaks:
        _changes(workspace, user, result, "Breaks", result.breaks)


def _offer_to_activate(workspace: Workspace, user: Person, name: str, *, on_test_memes: bool) -> None:
    if name not in versions.names_with(workspace, Ability.NEW_INPUTS, Ability.PIXELS):
        st.badge("Cannot score the queue", color="gray")
    elif on_test_memes:
        st.button("Choose under Versions", on_click=st.session_state.update, args=({"tab": "Versions"},))
    else:
        activate_button(workspace, user, name)


def _figures(report: dict[str, Any]) -> None:
    new, old, difference = report["candidate"], report["reference"], report["auroc_difference"]
    headline, table = st.columns(2, gap="large")
    with headline:
        gain, fixes, breaks = st.columns(3)
        gain.metric("AUROC difference", formatting.estimate(difference["value"], sign="+"), border=True)
        fixes.metric("Fixes", f"{report['fixes']:,}", border=True)
        breaks.metric("Breaks", f"{report['breaks']:,}", border=True)
        interval = (
            "these memes give none" if difference["low"] is None else "{low:+.3f} to {high:+.3f}".format(**difference)
        )
        st.text(f"Paired 95% interval of the difference: {interval}")
        st.caption(
            f"Measured on {counted(report['n'], 'meme')} that neither version was trained on. Left out, as training "
            f"memes or repeats of them: {report['left_out_as_trained_on']:,}. Brackets hold 95% intervals. Pair "
            "accuracy is the share of confirmed pairs whose hateful meme scores higher."
        )
        show_caveats(formatting.comparison_caveats(report))
    with table:
        rows = [(capitalised(name), *values) for name, *values in formatting.side_by_side(report)]
        show_table(rows, ("", new["version"], old["version"]))


def _changes(
    workspace: Workspace, user: Person, result: Comparison, title: str, changes: list[tuple[ScoredMeme, ScoredMeme]]
) -> None:
    new, old = result.candidate.version.name, result.reference.version.name
    right, wrong = (new, old) if title == "Fixes" else (old, new)
    st.subheader(f"{title} ({len(changes):,})", anchor=False)
    st.caption(plain(f"{'Memes' if changes else 'There is no meme'} that {right} gets right and {wrong} gets wrong."))
    with layout.paged(lambda: len(changes), _TILES, key=f"{title}-{new}-{old}", in_url=title.lower()) as offset:
        page = changes[offset : offset + _TILES]
        notes = {after.key: f"{old} {before.proba:.2f} → {new} {after.proba:.2f}" for after, before in page}
        found = memes.view_many(workspace, user, list(notes), version_name=new)
        if shown := [meme for meme in found if not meme.blind]:
            show_gallery(shown, notes=notes, version=new)
        if len(shown) < len(found):
            st.caption("Blind mode hides the memes that you have not decided.")
