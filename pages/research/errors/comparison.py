"""The tab that puts two versions side by side."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.text import plain
from memeaudit.pages.research.errors.url_state import bind_to_url, current_url
from memeaudit.pages.research.errors.widgets import download_link, show_memes, show_table
from memeaudit.workflows.audit import side_by_side
from memeaudit.workflows.audit.study import Study, Training
from memeaudit.workflows.evaluation.formatting import estimate
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person

CHANGES = {"fixes": "It fixes", "breaks": "It breaks"}


def render(study: Study, user: Person) -> None:
    workspace, name = study.cases.workspace, study.version.name
    others = [version.name for version in versions.list_versions(workspace) if version.name != name]
    if not others:
        layout.empty(user, "Only one version so far", "Train another, or import a model's predictions.", go_to="models")
        return
    other = current_url().choice("against", others)
    choice, figures = st.columns([2, 3], gap="large")
    with choice:
        st.selectbox("Against", others, **bind_to_url("against", other))
        compared = side_by_side.compare(study, user, other)
        offer_scoring(workspace, user, {other: compared.comparison.unscored.get(other, [])}, key="versus")
        if not compared.report["n"]:
            st.caption("No chosen meme is both scored by the two and new to them. Score them, or choose a test split.")
            return
        st.markdown(f"**{plain(compared.report['verdict'])}**")
        st.text(f"AUROC difference {estimate(**compared.report['auroc_difference'], sign='+')}")
        st.caption(f"Left out, as one of the two was trained on them or their like: {compared.comparison.seen:,}.")
        download_link(study, "comparison.csv", {"against": other, "training": Training.LEFT_OUT})
    with figures:
        show_table(compared.table, "Two versions")

    change = current_url().choice("change", list(CHANGES))
    rows = compared.changed(change)

    def choose_change() -> None:
        titles = {each: f"{title} {compared.report[each]:,}" for each, title in CHANGES.items()}
        layout.switch("Which memes", titles, **bind_to_url("change", change))

    title = f"Only {name if change == 'fixes' else other} is right"
    notes = {new.key: f"{other}: {old.proba:.2f}" for new, old in rows}
    download = ("changed.csv", {"against": other, "change": change, "training": Training.LEFT_OUT})
    show_memes(study, user, title, list(notes), download, notes=notes, more=choose_change)
