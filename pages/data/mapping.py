"""The controls with which a person corrects what a table's columns and labels mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import streamlit as st

from memeaudit.pages.parts.text import LABELS, plain
from memeaudit.workflows.ingest import TableOptions
from memeaudit.workflows.ingest.uploads import Preview, Upload

_MAIN_ROLES = {"picture": "Picture", "text": "Caption", "id": "Id", "label": "Label"}
_FURTHER_ROLES = {
    "split": "Split",
    "post": "Text of the post",
    "link": "Link to the post",
    "reports": "Number of reports",
    "report_reason": "Reasons for the reports",
    "author": "Author",
    "posted_at": "Time of the post",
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


def adopt(upload: Upload, earlier: TableOptions) -> None:
    """Start from an earlier import's mapping. What the person has chosen for this upload stays."""
    own = chosen(upload)
    _store_mapping(
        upload, replace(own, columns={**earlier.columns, **own.columns}, labels={**earlier.labels, **own.labels})
    )


def controls(upload: Upload, preview: Preview | None) -> None:
    """Without a preview the file could not be read, and only its encoding can be changed."""
    if preview:
        st.subheader("Columns", anchor=False)
        _columns(upload, preview, _MAIN_ROLES)
    with st.expander("More columns, and the encoding" if preview else "Encoding", expanded=preview is None):
        if preview:
            _columns(upload, preview, _FURTHER_ROLES)
        key = f"encoding-{upload.token}"
        st.session_state[key] = next(name for name, code in _ENCODINGS.items() if code == chosen(upload).encoding)
        st.selectbox("Encoding", list(_ENCODINGS), key=key, on_change=_choose_encoding, args=(upload, key))
    if preview and (preview.labels or preview.unknown_labels):
        with st.expander("What the labels mean", expanded=bool(preview.unknown_labels or chosen(upload).labels)):
            _labels(upload, preview)


def _columns(upload: Upload, preview: Preview, roles: dict[str, str]) -> None:
    for column, (role, title) in zip(cycle(st.columns(2)), roles.items()):
        current = preview.roles.get(role) if preview.roles.get(role) in preview.columns else None
        binding = _bind(upload, f"column-{upload.token}-{role}", current, partial(_with_column, role))
        column.selectbox(title, preview.columns, index=None, placeholder="None", **binding)


def _labels(upload: Upload, preview: Preview) -> None:
    for column, value in zip(cycle(st.columns(2)), sorted([*preview.unknown_labels, *preview.labels])):
        current = LABELS[preview.labels[value]] if value in preview.labels else None
        binding = _bind(upload, f"label-{upload.token}-{value}", current, partial(_with_label, value))
        column.selectbox(plain(f"“{value[:40]}”"), list(_MEANINGS), placeholder="Unknown: rejected", **binding)


def _bind(
    upload: Upload, key: str, current: str | None, change: Callable[[TableOptions, Any], TableOptions]
) -> dict[str, Any]:
    """The arguments of a widget that shows `current`, and applies a person's choice to the mapping."""
    st.session_state[key] = current
    return {"key": key, "on_change": lambda: _store_mapping(upload, change(chosen(upload), st.session_state[key]))}


def _with_column(role: str, table: TableOptions, column: str | None) -> TableOptions:
    return replace(table, columns={**table.columns, role: column or ""})


def _with_label(value: str, table: TableOptions, meaning: str | None) -> TableOptions:
    labels = {each: label for each, label in table.labels.items() if each != value}
    return replace(table, labels=labels | ({value: _MEANINGS[meaning]} if meaning else {}))


def _choose_encoding(upload: Upload, key: str) -> None:
    _store_mapping(upload, replace(chosen(upload), encoding=_ENCODINGS[st.session_state[key]]))


def _store_mapping(upload: Upload, table: TableOptions) -> None:
    st.session_state[f"mapping-{upload.token}"] = table
