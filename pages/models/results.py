"""Versions by data set, with the table and the curves as files for a paper."""

from functools import partial

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.pages.models.choices import choose_memes, show_table
from memeaudit.pages.parts.filters import choose_labels
from memeaudit.pages.parts.layout import empty
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.evaluation import result_files, results
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    known = versions.names_with(workspace, Ability.SCORES)
    picker, labels, *filters = st.columns([3, 1, 1, 1])
    names = picker.multiselect(
        "Versions", known, results.default_names(workspace, user), key=f"results-{known}", persist_state="page"
    )
    with labels:
        label_choice = choose_labels(workspace, user, key="results-labels")
    table = results.tabulated(workspace, user, names, choose_memes(workspace, *filters, **label_choice), **label_choice)
    with st.container():
        if offer_scoring(workspace, user, {name: table.unscored.get(name, []) for name in names}, key="results"):
            return
    if not table.datasets:
        advice = "Score the memes with the button above." if any(table.unscored.values()) else results.NOTHING_TO_SHOW
        empty(user, "No results yet", advice if names else "Choose at least one version.")
        return
    measures = st.pills(
        "Measures",
        list(results.MEASURES),
        default=results.USUAL_MEASURES,
        selection_mode="multi",
        format_func=results.MEASURES.__getitem__,
        key="results-measures",
    ) or list(results.USUAL_MEASURES)
    header, *rows = result_files.grid(table, measures)
    show_table(rows, header)
    about = "A data set is measured on its test split, unless it has none or you choose a split."
    st.caption(plain(" ".join([about, *result_files.notes(table)])))
    _downloads(table, "Table", "results", result_files.TABLES, measures)
    st.image(result_files.content(table, ".png"), width=min(1100, 320 * len(table.datasets) + 160))
    st.caption("ROC above, precision and recall below. A dot marks each version's threshold.")
    _downloads(table, "Curves", "curves", result_files.FIGURES, measures)


def _downloads(table: results.ResultsTable, title: str, stem: str, kinds: dict[str, str], measures: list[str]) -> None:
    with st.container(horizontal=True):
        for suffix, kind in kinds.items():
            made = partial(result_files.content, table, suffix, measures)
            st.download_button(f"{title} as {kind}", made, stem + suffix, on_click="ignore", icon=":material/download:")
