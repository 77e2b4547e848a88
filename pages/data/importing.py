"""The Import page: memes, another model's scores, and earlier imports."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from memeaudit.pages import navigation
from memeaudit.pages.data import destination, mapping, results
from memeaudit.pages.data.batches import show_batches
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.session import shown_errors
from memeaudit.pages.parts.text import counted, plain
from memeaudit.workflows.background import jobs
from memeaudit.workflows.ingest import ImportReport, uploads
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.ingest.uploads import Preview, Upload
from memeaudit.workflows.memes import source_names
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.setup.demo import is_demo
from memeaudit.workflows.workspace import Workspace

_ACCEPTED = {
    ":material/image: Pictures and videos": "JPEG, PNG, GIF, WebP, AVIF, HEIC, MP4, WebM or MOV, on their own. "
    "Their captions are read for you.",
    ":material/table: A table with its pictures": "CSV, TSV, Excel, Parquet, JSON or JSON Lines, with columns such as "
    "id, img, text and label. Other names can be mapped, and other columns are kept.",
    ":material/folder_zip: A data set as downloaded": "Hateful Memes, WOAH-5, MMHS150K, HarMeme, MultiOFF, Memotion, "
    "MAMI, a Hugging Face image folder, or an export of Label Studio or memeaudit.",
}


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Import", "Bring in memes to score and review. Importing the same files twice adds nothing.")
    if is_demo(workspace):
        st.info("What you import here stays in the demo. `memeaudit serve` opens a workspace of your own.")
    memes, scores, earlier = st.tabs(["Memes", "Another model's scores", "Earlier imports"], key="import-tab")
    with memes, shown_errors():
        _import_memes(workspace, user)
    with scores, shown_errors():
        _import_scores(workspace, user)
    with earlier, shown_errors():
        show_batches(workspace, user)


def _import_memes(workspace: Workspace, user: Person) -> None:
    # From the database and not the session, so that a reload loses no report.
    latest = next(iter(jobs.recent(workspace, uploads.run_import, of=user, limit=1)), None)
    is_busy = latest is not None and latest.state in jobs.UNFINISHED
    report_place = st.container()

    as_folder = layout.switch("Choose", ["Files or a zip", "A folder"], default="Files or a zip") == "A folder"
    files = st.file_uploader(
        "Pictures, a table with its pictures, or a zip",
        accept_multiple_files="directory" if as_folder else True,
        key=f"import-files-{as_folder}-{st.session_state.get('import-round', 0)}",
        label_visibility="collapsed",
    )
    upload = _saved_upload(workspace, user, files)
    if latest and (is_busy or upload is None or latest.arguments["upload"]["token"] == upload.token):
        with report_place, st.container(border=True):
            if done := follow_job(workspace, latest.key):
                results.show_report(user, ImportReport.from_stored((done.result or {})["report"]), done)
    if upload:
        _prepare_import(workspace, user, upload, is_busy=is_busy)
    elif not latest:
        for place, (title, about) in zip(st.columns(len(_ACCEPTED), border=True), _ACCEPTED.items(), strict=True):
            place.markdown(f"**{title}**\n\n{about}")
        st.caption("A data set too large to upload can be imported on the server, with `memeaudit import PATH`.")


def _saved_upload(workspace: Workspace, user: Person, files: list[Any]) -> Upload | None:
    """The chosen files on disk. They are saved again only when the choice changes."""
    choice = [file.file_id for file in files]
    earlier_choice, upload = st.session_state.get("import-upload", ([], None))
    if choice != earlier_choice:
        if upload:
            uploads.discard_upload(workspace, user, upload)
        st.session_state.pop("import-upload", None)
        upload = uploads.keep_upload(workspace, user, [(file.name, file) for file in files]) if files else None
        st.session_state["import-upload"] = (choice, upload)
    return upload


def _prepare_import(workspace: Workspace, user: Person, upload: Upload, *, is_busy: bool) -> None:
    left, right = st.columns([2, 3], gap="large")
    known = destination.known_source(workspace, user, upload)
    table = mapping.chosen(upload)
    preview = None
    with right:
        top = layout.row("Preview")
    with right, shown_errors():
        question = (upload, asdict(table))
        if st.session_state.get("import-preview", (None,))[0] != question:
            with st.spinner("Reading the first rows…"):
                st.session_state["import-preview"] = (question, uploads.preview_upload(workspace, user, upload, table))
        preview = st.session_state["import-preview"][1]
        _show_preview(preview)
    with left:
        if preview is None or preview.has_table:
            mapping.controls(upload, preview)
        if preview is None or not preview.is_ready:
            return
        options = destination.controls(upload, preview, known)
        with top:
            label = f"Import {counted(preview.total, 'row')}" if preview.total else "Import"
            go = st.button(label, type="primary", disabled=is_busy)
            check = st.button("Check only", disabled=is_busy, help="Go through every row, and store nothing.")
        if go or check:
            uploads.start_import(workspace, user, upload, table, dry_run=check, **options)
            if go:  # The files are now the job's, and the form starts afresh.
                del st.session_state["import-upload"]
                st.session_state["import-round"] = st.session_state.get("import-round", 0) + 1
            st.rerun()


def _show_preview(preview: Preview) -> None:
    if not preview.is_ready:
        st.info(plain(" ".join(preview.notices)))
        return
    shown = f", of which these are the first {len(preview.rows)}" if preview.total > len(preview.rows) else ""
    st.caption(plain(f"{preview.layout}: {counted(preview.total, 'row')}{shown}."))
    for notice in preview.notices:
        st.info(plain(notice))
    st.html(html.render("import.html", rows=preview.rows))


def _import_scores(workspace: Workspace, user: Person) -> None:
    st.markdown(
        "Upload a table with the columns `id` and `proba` or `label`, or the paper's `*_fold_K_*_preds.csv` files. "
        "The scores become a version that you can audit, compare with others, and order the queue by."
    )
    with st.form("import-scores", border=False):
        files = st.file_uploader("Scores", accept_multiple_files=True, label_visibility="collapsed")
        one, other = st.columns(2)
        name = one.text_input("Name of the version", placeholder="Optional", max_chars=60)
        source = other.selectbox("Source of the memes", source_names(workspace), index=None, placeholder="Any")
        add = st.checkbox("Add them to the version of that name")
        submitted = st.form_submit_button("Import scores", type="primary", disabled=not user.may(Permission.TRAIN))
    if submitted and not files:
        st.info("Choose a file first.")
    elif submitted:
        upload = uploads.keep_upload(workspace, user, [(file.name, file) for file in files])
        try:
            with st.spinner("Matching the ids…"):
                path = uploads.path_of(workspace, user, upload)
                report = import_predictions(workspace, user, path, name=name.strip() or None, source=source, add=add)
        finally:
            uploads.discard_upload(workspace, user, upload)
        st.success(plain(report.summary()), icon=":material/check_circle:")
        for warning in report.warnings()[:10]:
            st.warning(plain(warning))
        st.page_link(navigation.page("models"), label="Compare or activate it on the Models page")
