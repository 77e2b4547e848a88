"""The Export page: choosing what to take out, the files that are ready, and snapshots."""

from typing import Any

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.filters import choose_labels
from memeaudit.pages.parts.progress import download_button, follow_job
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import counted, plain, when
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.datasets.meanings import list_meanings
from memeaudit.workflows.datasets.snapshots import create_snapshot, list_snapshots
from memeaudit.workflows.export import downloads
from memeaudit.workflows.export.kinds import KINDS, ExportKind
from memeaudit.workflows.export.label_studio import LABELLING_SETUP
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.workspace import Workspace

_FORMATS = {".csv": "CSV", ".xlsx": "Excel", ".jsonl": "JSON Lines", ".parquet": "Parquet", ".zip": "Zip with pictures"}
_MOST_FILES, _FILES_ON_A_PAGE = 1000, 20
_FILES_IN_SIGHT, _LIST_HEIGHT = 4, 400


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Export", "Take data out for training, analysis or another tool. Quarantined and erased memes are left out."
    )
    if not memes.browse(workspace, user, memes.MemeFilter(), limit=1):
        advice = "Import some memes. Their labels, scores and decisions can then be exported here."
        layout.empty(user, "Nothing to export yet", advice, go_to="import")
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
        downloads.start_export(workspace, user, what, suffix, ExportOptions(**chosen))
    if what == "label-studio":
        st.caption("Give the Label Studio project this labelling set-up:")
        st.code(LABELLING_SETUP, language="xml")


def _contents(workspace: Workspace, user: Person, kind: ExportKind) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    if kind.uses_labels:
        chosen |= choose_labels(workspace, user, key="export-labels")
    if kind.uses_meanings and len(known := list_meanings(workspace)) > 1:
        chosen["meanings"] = st.multiselect("Labels that mean", known)
    if kind.uses_version:
        names = [version.name for version in versions.list_versions(workspace)]
        chosen["version"] = st.selectbox("Version", names, index=names.index(versions.find(workspace).name))
    return chosen


def _filters(workspace: Workspace, user: Person) -> dict[str, Any]:
    one, other = st.columns(2)
    first, last = st.columns(2)
    return {
        "sources": one.multiselect("Source", memes.source_names(workspace), placeholder="All"),
        "splits": other.multiselect("Split", memes.split_names(workspace), placeholder="All"),
        "since": first.date_input(
            "From", None, help="The day, in UTC, on which a decision was made or a meme came in."
        ),
        "until": last.date_input("Up to and including", None),
        "person": st.selectbox(
            "Decided by", downloads.people_to_choose(workspace, user), index=None, placeholder="Anyone"
        ),
    }


def _files(workspace: Workspace, user: Person) -> None:
    st.subheader("Your files", anchor=False)
    recent = jobs.recent(workspace, downloads.run_export, of=user, limit=_MOST_FILES)
    if not recent:
        st.caption("Choose what to export. The file is then ready here, and is kept for a day.")
        return
    paged = layout.paged(lambda: len(recent), _FILES_ON_A_PAGE, key=f"files-{recent[0].key}")
    with paged as offset, st.container(border=False, height=_LIST_HEIGHT if recent[_FILES_IN_SIGHT:] else "content"):
        for job in recent[offset : offset + _FILES_ON_A_PAGE]:
            with st.container(border=True):
                _file(workspace, job.key)


def _file(workspace: Workspace, job_key: int) -> None:
    if (done := follow_job(workspace, job_key)) and (result := done.result):
        with layout.row():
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
