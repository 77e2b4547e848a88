"""The tab that puts two versions side by side."""

import streamlit as st

from pages.parts import layout
from pages.parts.scoring import offer_scoring
from pages.parts.text import plain
from pages.research.errors.address import here, in_url
from pages.research.errors.showing import download_link, show_memes, show_table
from workflows import versions
from workflows.audit import side_by_side
from workflows.audit.study import Study, Training
from workflows.permissions import Person
from workflows.retrain.wording import estimate

CHANGES = {"fixes": "It fixes", "breaks": "It breaks"}


def render(study: Study, user: Person) -> None:
    workspace, name = study.cases.workspace, study.version.name
    others = [version.name for version in versions.list_versions(workspace) if version.name != name]
    if not others:
        layout.empty(user, "Only one version so far", "Train another, or import a model's predictions.", go_to="models")
        return
    other = here().choice("against", others)
    choice, figures = st.columns([2, 3], gap="large")
    with choice:
        st.selectbox("Against", others, **in_url("against", other))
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

    change = here().choice("change", list(CHANGES))
    rows = compared.changed(change)

    def choose_change() -> None:
        st.segmented_control(
            "Which memes",
            list(CHANGES),
            format_func=lambda each: f"{CHANGES[each]} {compared.report[each]:,}",
            required=True,
            label_visibility="collapsed",
            **in_url("change", change),
        )

    title = f"Only {name if change == 'fixes' else other} is right"
    notes = {new.key: f"{other}: {old.proba:.2f}" for new, old in rows}
    download = ("changed.csv", {"against": other, "change": change, "training": Training.LEFT_OUT})
    show_memes(study, user, title, list(notes), download, notes=notes, more=choose_change)
