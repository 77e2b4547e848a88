"""The controls with which a person corrects what a table's columns and labels mean."""

from dataclasses import replace

import streamlit as st

from pages.parts.text import LABELS, plain
from workflows.ingest import TableOptions
from workflows.ingest.uploads import Preview, Upload

_MAIN_ROLES = {"picture": "Picture", "text": "Caption", "id": "Id", "label": "Label"}
_FURTHER_ROLES = {
    "split": "Split",
    "post": "Text of the post",
    "link": "Link to the post",
    "reports": "Number of reports",
}
_MEANINGS = {name: label for label, name in LABELS.items()}
_ENCODINGS = {
    "UTF-8": None,
    "Windows, Western": "cp1252",
    "Windows, Central European": "cp1250",
    "Windows, Cyrillic": "cp1251",
    "UTF-16": "utf-16",
    "Mac, Western": "mac_roman",
    "Chinese": "gb18030",
    "Japanese": "cp932",
}


def chosen(upload: Upload) -> TableOptions:
    """Only what the person changed, so that the tables of one data set may still differ in the rest."""
    return st.session_state.get(f"mapping-{upload.token}", TableOptions())


def controls(upload: Upload, seen: Preview | None) -> None:
    """Without a preview the file could not be read, and only its encoding can be changed."""
    if seen:
        st.subheader("Columns", anchor=False)
        _columns(upload, seen, _MAIN_ROLES)
    with st.expander("More columns, and the encoding" if seen else "Encoding", expanded=seen is None):
        if seen:
            _columns(upload, seen, _FURTHER_ROLES)
        key = f"encoding-{upload.token}"
        st.selectbox("Encoding", list(_ENCODINGS), key=key, on_change=_choose_encoding, args=(upload, key))
    if seen and (seen.labels or seen.unknown_labels):
        with st.expander("What the labels mean", expanded=bool(seen.unknown_labels or chosen(upload).labels)):
            _labels(upload, seen)


def _columns(upload: Upload, seen: Preview, roles: dict[str, str]) -> None:
    places = st.columns(2)
    for number, (role, title) in enumerate(roles.items()):
        key = f"column-{upload.token}-{role}"
        st.session_state[key] = seen.roles.get(role) if seen.roles.get(role) in seen.columns else None
        places[number % 2].selectbox(
            title,
            seen.columns,
            index=None,
            placeholder="None",
            key=key,
            on_change=_choose_column,
            args=(upload, role, key),
        )


def _labels(upload: Upload, seen: Preview) -> None:
    places = st.columns(2)
    for number, value in enumerate(sorted([*seen.unknown_labels, *seen.labels])):
        key = f"label-{upload.token}-{value}"
        st.session_state[key] = LABELS[seen.labels[value]] if value in seen.labels else None
        places[number % 2].selectbox(
            plain(f"“{value[:40]}”"),
            list(_MEANINGS),
            placeholder="Unknown: rejected",
            key=key,
            on_change=_choose_label,
            args=(upload, value, key),
        )


def _choose_column(upload: Upload, role: str, key: str) -> None:
    table = chosen(upload)
    _keep(upload, replace(table, columns={**table.columns, role: st.session_state[key] or ""}))


def _choose_label(upload: Upload, value: str, key: str) -> None:
    table = chosen(upload)
    labels = {each: label for each, label in table.labels.items() if each != value}
    meaning = st.session_state[key]
    _keep(upload, replace(table, labels=labels | ({value: _MEANINGS[meaning]} if meaning else {})))


def _choose_encoding(upload: Upload, key: str) -> None:
    _keep(upload, TableOptions(encoding=_ENCODINGS[st.session_state[key]]))


def _keep(upload: Upload, table: TableOptions) -> None:
    st.session_state[f"mapping-{upload.token}"] = table
