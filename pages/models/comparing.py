"""Two versions side by side."""

from typing import Any

import streamlit as st

from pages.models.choices import activate_button, choose_memes, sentence, show_table
from pages.parts.filters import choose_labels
from pages.parts.layout import empty, pager
from pages.parts.memes import show_gallery
from pages.parts.scoring import offer_scoring
from pages.parts.text import counted, plain
from workflows import memes, versions
from workflows.permissions import Person
from workflows.retrain import comparison, shelf, wording
from workflows.retrain.comparison import Comparison
from workflows.retrain.evaluation import Row
from workflows.workspace import Workspace

_TILES = 6


def render(workspace: Workspace, user: Person) -> None:
    names = [each["name"] for each in shelf.describe(workspace, user) if not each["start_only"]]
    if len(names) < 2:
        advice = "Train a version, or import one under Versions. It is then shown here beside the active one."
        empty(user, "Only one version so far", advice)
        return
    active = versions.find(workspace).name
    new, old, labels, source, split = st.columns(5)
    candidate = new.selectbox("Version", names, key="candidate")
    others = [name for name in names if name != candidate]
    earlier = versions.way_back(workspace)
    likeliest = next(name for name in (active, earlier and earlier.name, others[0]) if name in others)
    reference = old.selectbox("Against", others, index=others.index(likeliest), key="reference")
    with labels:
        label_choice = choose_labels(workspace, user, key="comparison-labels")
    chosen = choose_memes(workspace, source, split, **label_choice)
    result = comparison.compared(workspace, user, candidate, reference, chosen, **label_choice)
    unscored = {name: result.unscored.get(name, []) for name in (candidate, reference)}
    with st.container():
        if offer_scoring(workspace, user, unscored, key="comparison"):
            return
    report = comparison.report(result)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(report["verdict"] if report["n"] else "No memes to compare on yet"), anchor=False)
        if candidate != active:
            activate_button(workspace, user, candidate)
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


def _figures(report: dict[str, Any]) -> None:
    new, old, difference = report["candidate"], report["reference"], report["auroc_difference"]
    headline, table = st.columns(2, gap="large")
    with headline:
        gain, fixed, broken = st.columns(3)
        gain.metric("AUROC difference", wording.estimate(difference["value"], sign="+"), border=True)
        fixed.metric("Fixed", f"{report['fixes']:,}", border=True)
        broken.metric("Broken", f"{report['breaks']:,}", border=True)
        interval = (
            "these memes give none" if difference["low"] is None else "{low:+.3f} to {high:+.3f}".format(**difference)
        )
        st.text(f"Paired 95% interval of the difference: {interval}")
        st.caption(
            f"Measured on {counted(report['n'], 'meme')} that neither version was trained on. Left out, as training "
            f"memes or repeats of them: {report['left_out_as_trained_on']:,}. Brackets hold 95% intervals. Pair "
            "accuracy is the share of confirmed pairs whose hateful meme scores higher."
        )
        st.caption(
            "Test splits count here. To keep one for a final figure, choose between your own versions by their "
            "cross-validated AUROC, under Versions."
        )
        for caveat in wording.comparison_caveats(report):
            st.warning(plain(caveat), icon=":material/warning:")
    with table:
        rows = [(sentence(name), *values) for name, *values in wording.side_by_side(report)]
        show_table(rows, ("", new["version"], old["version"]))


def _changes(
    workspace: Workspace, user: Person, result: Comparison, title: str, changes: list[tuple[Row, Row]]
) -> None:
    new, old = result.candidate.version.name, result.reference.version.name
    right, wrong = (new, old) if title == "Fixes" else (old, new)
    st.subheader(f"{title} ({len(changes):,})", anchor=False)
    st.caption(plain(f"{'Memes' if changes else 'There is no meme'} that {right} gets right and {wrong} gets wrong."))
    gallery = st.container()
    offset = pager(len(changes), _TILES, key=f"{title}-{new}-{old}")
    notes = {
        after.key: f"{old} {before.proba:.2f} → {new} {after.proba:.2f}"
        for after, before in changes[offset : offset + _TILES]
    }
    found = memes.view_many(workspace, user, list(notes), version_name=new)
    with gallery:
        if shown := [meme for meme in found if not meme.blind]:
            show_gallery(shown, notes=notes, version=new)
        if len(shown) < len(found):
            st.caption("Blind mode hides the memes that you have not decided.")
