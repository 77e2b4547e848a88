"""Choosing the score from which a version flags a meme."""

import streamlit as st

from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.pages.models.choices import on_request, show_table
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import capitalised, counted, plain
from memeaudit.workflows.evaluation import formatting, measuring, reporting, thresholds
from memeaudit.workflows.evaluation.thresholds import Evidence
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.retrain import previews
from memeaudit.workflows.workspace import Workspace

_BY_HAND = "By hand"
_RULES = {"Best accuracy": "accuracy", "Best F1": "f1", "A wanted precision": "precision", "A wanted recall": "recall"}


def render(workspace: Workspace, user: Person) -> None:
    names = versions.names_with(workspace, Ability.SCORES)
    controls, effect = st.columns(2, gap="large")
    with controls:
        st.subheader("When a meme is flagged", anchor=False)
        st.caption("Memes whose score reaches the threshold come first in the queue.")
        name = st.selectbox("Version", names, index=names.index(versions.find(workspace).name))
    effect.subheader("What it would change", anchor=False)
    with effect:
        found = _evidence(workspace, user, name)
    pending = found is None
    if found is None:
        found = Evidence(versions.find(workspace, name), [], [])
    with controls:
        offer_scoring(workspace, user, {name: found.unscored}, key="threshold")
        chosen = _choose(found)
        if st.button(f"Use {chosen:.3f}", type="primary", disabled=chosen == found.version.threshold):
            thresholds.set_threshold(workspace, user, name, chosen)
            rerun_with(f"{name} now flags memes from {chosen:.3f}.")
    with effect:
        if not found.obstacle:
            _effect(found, chosen)
        elif not pending:
            st.info(plain(f"{found.obstacle} Until then, you can set it by hand."), icon=":material/info:")


def _evidence(workspace: Workspace, user: Person, name: str) -> Evidence | None:
    if not measuring.outgrows_a_page(workspace):
        return thresholds.evidence(workspace, user, name)
    result = on_request(workspace, ("evidence", name), lambda: previews.request_evidence(workspace, user, name))
    if result is None:
        return None
    st.caption(measuring.NEWEST_ONLY)
    return previews.evidence_from(workspace, name, result)


def _choose(found: Evidence) -> float:
    how = _BY_HAND if found.obstacle else st.radio("Choose it for", [*_RULES, _BY_HAND], horizontal=True)
    if how == _BY_HAND:
        now = found.version.threshold
        return st.slider("Threshold", 0.0, 1.0, now, 0.005, format="%.3f", key=f"threshold-{found.version.key}-{now}")
    rule, target = _RULES[how], 0.9
    if rule in ("precision", "recall"):
        target = st.slider(f"Wanted {rule}", 0.05, 1.0, target, 0.01)
    return found.choose(rule, target)


def _effect(found: Evidence, chosen: float) -> None:
    both = (chosen, found.version.threshold)
    figures = [reporting.figures(found.rows, threshold) for threshold in both]
    rows = [
        ("Threshold", *(f"{threshold:.3f}" for threshold in both)),
        (
            "Flagged",
            *(counted(sum(is_flagged(row.proba, threshold) for row in found.rows), "meme") for threshold in both),
        ),
    ]
    rows += [
        (capitalised(title), *(formatting.figure(each, name) for each in figures))
        for name, title in formatting.MEASURES.items()
        if name != "auroc"
    ]
    show_table(rows, ("", "Chosen", "Now"))
    st.caption(
        f"On {counted(len(found.rows), 'labelled meme')}, each scored by members that did not train on it. Test and "
        "held-out memes take no part. Brackets hold 95% intervals."
    )
