"""The Import page: memes, another model's scores, and earlier imports."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from pages import navigation
from pages.data import mapping, results
from pages.data.earlier import earlier_imports
from pages.parts import html
from pages.parts.layout import heading
from pages.parts.progress import follow_job
from pages.parts.session import shown_errors
from pages.parts.text import counted, plain
from workflows.background import jobs
from workflows.demo import is_demo
from workflows.ingest import uploads
from workflows.ingest.predictions import import_predictions
from workflows.ingest.uploads import Preview, Upload
from workflows.memes import source_names
from workflows.permissions import Permission, Person
from workflows.workspace import Workspace

_ACCEPTED = {
    ":material/image: Pictures": "JPEG, PNG, GIF, WebP, AVIF or HEIC, on their own. Their captions are read for you.",
    ":material/table: A table with its pictures": "CSV, TSV, Excel, Parquet, JSON or JSON Lines, with columns such as "
    "id, img, text and label. Other names can be mapped, and other columns are kept.",
    ":material/folder_zip: A data set as downloaded": "Hateful Memes, WOAH-5, MMHS150K, HarMeme, MultiOFF, Memotion, "
    "MAMI, a Hugging Face image folder, or an export of Label Studio or memeaudit.",
}


def render(workspace: Workspace, user: Person) -> None:
    heading("Import", "Bring in memes to score and review. Importing the same files twice adds nothing.")
    if is_demo(workspace):
        st.info("What you import here stays in the demo. `memeaudit serve` opens a workspace of your own.")
    memes, scores, earlier = st.tabs(["Memes", "Another model's scores", "Earlier imports"], key="import-tab")
    with memes, shown_errors():
        _import_memes(workspace, user)
    with scores, shown_errors():
        _import_scores(workspace, user)
    with earlier, shown_errors():
        earlier_imports(workspace, user)


def _import_memes(workspace: Workspace, user: Person) -> None:
    latest = next(iter(jobs.recent(workspace, uploads.run_import, of=user, limit=1)), None)
    if latest and latest.state in jobs.UNFINISHED:
        st.session_state["import-job"] = latest.key
    shown = latest if latest and latest.key == st.session_state.get("import-job") else None
    if shown:
        with st.container(border=True):
            if done := follow_job(workspace, shown.key):
                results.show_report(user, done)

    as_folder = (
        st.segmented_control(
            "Choose",
            ["Files or a zip", "A folder"],
            default="Files or a zip",
            required=True,
            label_visibility="collapsed",
        )
        == "A folder"
    )
    files = st.file_uploader(
        "Pictures, a table with its pictures, or a zip",
        accept_multiple_files="directory" if as_folder else True,
        key=f"import-files-{as_folder}-{st.session_state.get('import-round', 0)}",
        label_visibility="collapsed",
    )
    upload = _kept(workspace, user, files)
    if upload is None:
        if not shown:
            for place, (title, about) in zip(st.columns(len(_ACCEPTED), border=True), _ACCEPTED.items(), strict=True):
                place.markdown(f"**{title}**\n\n{about}")
            st.caption("A data set too large to upload can be imported on the server, with `memeaudit import PATH`.")
        return
    is_busy = shown is not None and shown.state in jobs.UNFINISHED
    _prepare_import(workspace, user, upload, is_busy=is_busy)


def _kept(workspace: Workspace, user: Person, files: list[Any]) -> Upload | None:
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
    table = mapping.chosen(upload)
    seen = None
    top = right.container(horizontal=True, vertical_alignment="center")
    top.subheader("Preview", anchor=False)
    with right, shown_errors():
        question = (upload, asdict(table))
        if st.session_state.get("import-preview", (None,))[0] != question:
            with st.spinner("Reading the first rows…"):
                st.session_state["import-preview"] = (question, uploads.preview_upload(workspace, user, upload, table))
        seen = st.session_state["import-preview"][1]
        _show_preview(seen)
    with left:
        if seen is None or seen.has_table:
            mapping.controls(upload, seen)
        if seen is None or not seen.is_ready:
            return
        options = _options(upload, seen)
        with top:
            go = st.button(
                f"Import {counted(seen.total, 'row')}" if seen.total else "Import", type="primary", disabled=is_busy
            )
            check = st.button("Check only", disabled=is_busy, help="Go through every row, and store nothing.")
        if go or check:
            st.session_state["import-job"] = uploads.start_import(
                workspace, user, upload, table, dry_run=check, **options
            )
            if go:  # The files are now the job's, and the form starts afresh.
                del st.session_state["import-upload"]
                st.session_state["import-round"] = st.session_state.get("import-round", 0) + 1
            st.rerun()


def _show_preview(seen: Preview) -> None:
    if not seen.is_ready:
        st.info("Say which column holds the picture or the caption, and the first rows will show here.")
        return
    shown = f", of which these are the first {len(seen.rows)}" if seen.total > len(seen.rows) else ""
    st.caption(plain(f"{seen.layout}: {counted(seen.total, 'row')}{shown}."))
    for notice in seen.notices:
        st.info(plain(notice))
    st.html(html.render("import.html", rows=seen.rows))


def _options(upload: Upload, seen: Preview) -> dict[str, Any]:
    st.subheader("Where they go", anchor=False)
    one, other = st.columns(2)
    source = one.text_input(
        "Source",
        placeholder=seen.source,
        key=f"source-{upload.token}",
        help="A meme is known by its source and its id.",
    )
    split = other.text_input("Split", placeholder="As the files say", key=f"split-{upload.token}")
    return {
        "source": source.strip() or None,
        "split": split.strip() or None,
        "measure_only": st.checkbox("For measuring only: never train on this source", key=f"measure-{upload.token}"),
        "update": st.checkbox(
            "Update stored memes that differ",
            key=f"update-{upload.token}",
            help="Their earlier caption, picture or label is kept as a revision.",
        ),
    }


def _import_scores(workspace: Workspace, user: Person) -> None:
    st.markdown(
        "Upload a table with the columns `id` and `proba`, or the paper's `*_fold_K_*_preds.csv` files. "
        "The scores become a version that you can audit, compare with others, and order the queue by."
    )
    with st.form("import-scores", border=False):
        files = st.file_uploader("Scores", accept_multiple_files=True, label_visibility="collapsed")
        one, other = st.columns(2)
        name = one.text_input("Name of the version", placeholder="Optional", max_chars=60)
        source = other.selectbox("Source of the memes", source_names(workspace), index=None, placeholder="Any")
        submitted = st.form_submit_button("Import scores", type="primary", disabled=not user.may(Permission.TRAIN))
    if submitted and not files:
        st.info("Choose a file first.")
    elif submitted:
        upload = uploads.keep_upload(workspace, user, [(file.name, file) for file in files])
        try:
            with st.spinner("Matching the ids…"):
                path = uploads.path_of(workspace, user, upload)
                report = import_predictions(workspace, user, path, name=name.strip() or None, source=source)
        finally:
            uploads.discard_upload(workspace, user, upload)
        st.success(plain(report.summary()), icon=":material/check_circle:")
        for warning in report.warnings()[:10]:
            st.warning(plain(warning))
        st.page_link(navigation.page("models"), label="Compare or activate it on the Models page")
