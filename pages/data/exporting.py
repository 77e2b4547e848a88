"""The Export page: choosing what to take out, the files that are ready, and snapshots."""

from typing import Any

import streamlit as st

from pages.parts.filters import choose_labels
from pages.parts.layout import empty, heading
from pages.parts.progress import download_button, follow_job
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import counted, plain, when
from workflows import memes, versions
from workflows.background import jobs
from workflows.export import downloads
from workflows.export.kinds import KINDS, Kind
from workflows.export.label_studio import LABELLING_SETUP
from workflows.export.scope import Selection
from workflows.export.snapshots import create_snapshot, list_snapshots
from workflows.permissions import Permission, Person
from workflows.workspace import Workspace

_FORMATS = {".csv": "CSV", ".xlsx": "Excel", ".jsonl": "JSON Lines", ".parquet": "Parquet", ".zip": "Zip with pictures"}
_FILES_SHOWN = 4


def render(workspace: Workspace, user: Person) -> None:
    heading(
        "Export", "Take data out for training, analysis or another tool. Quarantined and erased memes are left out."
    )
    if not memes.browse(workspace, user, memes.MemeFilter(), limit=1):
        empty(
            user,
            "Nothing to export yet",
            "Import some memes. Their labels, scores and decisions can then be exported here.",
            go_to="import",
        )
        return
    choice, form, side = st.columns([2, 4, 4], gap="large")
    with choice:
        st.subheader("What", anchor=False)
        allowed = [name for name, kind in KINDS.items() if user.may(kind.permission)]
        linked = next((at for at, name in enumerate(allowed) if name == st.query_params.get("what")), 0)
        what = st.radio(
            "What", allowed, linked, format_func=lambda name: KINDS[name].title, label_visibility="collapsed"
        )
    with form, shown_errors():
        _export_form(workspace, user, what)
    with side:
        _files(workspace, user)
        with shown_errors():
            _snapshots(workspace, user)


def _export_form(workspace: Workspace, user: Person, what: str) -> None:
    kind = KINDS[what]
    st.subheader(kind.title, anchor=False)
    st.caption(kind.summary)
    suffixes = [suffix for suffix in _FORMATS if suffix in kind.writers] or list(kind.writers)
    suffix = suffixes[0]
    if len(suffixes) > 1:
        suffix = st.segmented_control(
            "Format", suffixes, default=suffix, required=True, format_func=_FORMATS.__getitem__
        )
    chosen = _contents(workspace, user, kind) | _filters(workspace, user)
    if what == "decisions":
        chosen["with_undone"] = st.checkbox("Include undone decisions")
    if kind.names_people and user.may(Permission.OVERSEE):
        chosen["real_names"] = st.checkbox("Give people's names instead of pseudonyms")
    if st.button("Export", type="primary"):
        downloads.start_export(workspace, user, what, suffix, Selection(**chosen))
    if what == "label-studio":
        st.caption("Give the Label Studio project this labelling set-up:")
        st.code(LABELLING_SETUP, language="xml")


def _contents(workspace: Workspace, user: Person, kind: Kind) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    if kind.uses_labels:
        chosen |= choose_labels(workspace, user, key="export-labels")
    if kind.uses_version:
        names = [version.name for version in versions.list_versions(workspace)]
        chosen["version"] = st.selectbox("Version", names, index=names.index(versions.find(workspace).name))
    return chosen


def _filters(workspace: Workspace, user: Person) -> dict[str, Any]:
    one, other = st.columns(2)
    return {
        "sources": one.multiselect("Source", memes.source_names(workspace), placeholder="All"),
        "splits": other.multiselect("Split", memes.split_names(workspace), placeholder="All"),
        "since": one.date_input("From", None, help="The day, in UTC, on which a decision was made or a meme came in."),
        "until": other.date_input("Up to and including", None),
        "person": st.selectbox(
            "Decided by", downloads.people_to_choose(workspace, user), index=None, placeholder="Anyone"
        ),
    }


def _files(workspace: Workspace, user: Person) -> None:
    st.subheader("Your files", anchor=False)
    recent = jobs.recent(workspace, downloads.run_export, of=user, limit=_FILES_SHOWN)
    if not recent:
        st.caption("Choose what to export. The file is then ready here, and is kept for a day.")
    for job in recent:
        with st.container(border=True):
            if (done := follow_job(workspace, job.key)) and (result := done.result):
                with st.container(horizontal=True, vertical_alignment="center"):
                    with st.container(gap=None):
                        st.markdown(f"**{plain(result['file'])}**")
                        made_with = result["made_with"] and f", with {result['made_with']}"
                        st.caption(plain(f"{counted(result['rows'], 'row')}{made_with} · {when(done.created_at)}"))
                    download_button(done, "Download")
                for notice in result["notices"]:
                    st.caption(plain(notice))


def _snapshots(workspace: Workspace, user: Person) -> None:
    st.subheader("Snapshots", anchor=False)
    st.caption("A snapshot freezes today's labels and pairs, so that an export or a training run can be repeated.")
    with st.form("snapshot", clear_on_submit=True, border=False), st.container(horizontal=True):
        name = st.text_input("Name of the snapshot", placeholder="Name", label_visibility="collapsed")
        submitted = st.form_submit_button("Take a snapshot")
    if submitted:
        rerun_with(f"Took the snapshot {create_snapshot(workspace, user, name).name}.")
    for snapshot in list_snapshots(workspace, user):
        about = (
            f"{counted(snapshot.labelled, 'label')}, {counted(snapshot.pairs, 'pair')} · {when(snapshot.created_at)}"
        )
        st.markdown(f"**{plain(snapshot.name)}** :small[:gray[{plain(about)}]]")
