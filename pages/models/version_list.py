"""All versions: their records, combining them and importing more."""

from typing import Any

import pandas as pd
import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.pages.models import run_progress
from memeaudit.pages.models.choices import activate_button, choose_settings, show_table
from memeaudit.pages.models.training import show_data
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import capitalised, plain, when
from memeaudit.workflows.background import jobs
from memeaudit.workflows.evaluation import formatting
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.retrain import runs
from memeaudit.workflows.workspace import Workspace

_IMPORT = "checkpoint-import"


def render(workspace: Workspace, user: Person) -> None:
    found = registry.describe(workspace, user)
    listing, record = st.columns(2, gap="large")
    with listing:
        chosen = _choose_version(found)
        with st.expander("Combine versions", icon=":material/merge:"), shown_errors():
            _combine(workspace, user, versions.names_with(workspace, Ability.SCORES, Ability.RETRAINING))
        with st.expander("Import checkpoints", icon=":material/upload:"), shown_errors():
            _upload(workspace, user)
        _follow_import(workspace)
    with record:
        _record(workspace, user, chosen)


def _choose_version(found: list[dict[str, Any]]) -> dict[str, Any]:
    table = pd.DataFrame(
        {
            "Version": each["name"],
            "State": "Active" if each["active"] else "",
            "Kind": capitalised(formatting.KINDS[each["kind"]]),
            "Family": each["family"] or "",
            "Made": when(each["created_at"]),
        }
        for each in found
    )
    picked = st.dataframe(
        table, hide_index=True, on_select="rerun", selection_mode="single-row-required", key=f"versions-{len(found)}"
    )
    return found[next(iter(picked.selection.rows), 0)]


def _record(workspace: Workspace, user: Person, version: dict[str, Any]) -> None:
    with layout.row(plain(version["name"])):
        if Ability.SCORES in version["abilities"] and not version["active"]:
            activate_button(workspace, user, version["name"])
    if Ability.SCORES not in version["abilities"]:
        st.info("These pretrained weights have no classifier, so they cannot score. Choose them under Train, Build on.")
    show_table([(capitalised(name), value) for name, value in formatting.facts(version)])
    epochs = [
        {"fold": fold, "epoch": number, **epoch}
        for fold, curve in enumerate(version["metrics"].get("curves", ()), 1)
        for number, epoch in enumerate(curve, 1)
    ]
    if epochs:
        run_progress.show_curves(epochs)
    if version["data"] and not version["combined"]:
        with st.expander("Data"):
            show_data(version["data"])
    if version["settings"]:
        with st.expander("Settings"):
            show_table([(capitalised(name.replace("_", " ")), value) for name, value in version["settings"].items()])


def _combine(workspace: Workspace, user: Person, names: list[str]) -> None:
    st.caption(
        "An evolutionary search weighs the chosen versions, or the members of a single one. It uses only scores from "
        "members that did not train on the meme, and never test or held-out memes."
    )
    chosen = st.multiselect("Versions", names, key="to-combine", persist_state="page")
    changed = choose_settings(runs.Recipe(), runs.COMBINING_SETTINGS, key="combine", columns=3)
    if st.button("Combine", disabled=not chosen or run_progress.under_way(workspace)):
        run_progress.start(workspace, user, runs.TrainingRequest(changed, combine=chosen))


def _upload(workspace: Workspace, user: Person) -> None:
    st.caption(
        "The first paper's `*_fold_K.pt` files with their `config.json`, or `uniter-base.pt`. Only tensors are read: a "
        "file that holds code is refused. For many large files, use `memeaudit models import FOLDER`."
    )
    with st.form("checkpoints", clear_on_submit=True, border=False):
        files = st.file_uploader("Checkpoints", ["pt", "json"], accept_multiple_files=True)
        name = st.text_input("Name", placeholder="v1, v2 and so on").strip()
        if st.form_submit_button("Import"):
            contents = {file.name: file.getvalue() for file in files}
            st.session_state[_IMPORT] = registry.request_import(workspace, user, contents, name=name or None)


def _follow_import(workspace: Workspace) -> None:
    if not (key := st.session_state.pop(_IMPORT, None)):
        return
    if jobs.is_unfinished(workspace, key):
        st.session_state[_IMPORT] = key
    if (job := follow_job(workspace, key, cancellable=False)) and job.result:
        st.session_state.pop(_IMPORT, None)
        rerun_with(f"Imported as {job.result['version']}.")
