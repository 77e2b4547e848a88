"""The controls that choose memes, which are kept in the URL, and labels."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import streamlit as st

from memeaudit.model.language.detection import language_name
from memeaudit.pages.parts.text import LABELS, plain
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.snapshots import CURRENT, IMPORTED, list_label_columns, list_snapshots
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

LABEL_SETS = {CURRENT: "Current", IMPORTED: "As imported"}
ABOUT_LABEL_SETS = "Current labels include your team's decisions."


def choose_memes(
    workspace: Workspace, *, with_score: bool = True, more: Callable[[MemeFilter], MemeFilter] | None = None
) -> MemeFilter:
    """A search field and a popover of filters, for a horizontal container. `more` adds controls to the popover."""
    text = st.text_input(
        "Words",
        placeholder="Words or an id",
        key="words",
        bind="query-params",
        label_visibility="collapsed",
        icon=":material/search:",
        width=200,
    )
    with st.popover("Filter", icon=":material/filter_list:"):
        sources = st.multiselect("Source", memes.source_names(workspace), key="source", bind="query-params", width=360)
        splits = st.multiselect("Split", memes.split_names(workspace), key="split", bind="query-params", width=360)
        codes = {language_name(code): code for code in memes.language_codes(workspace)}
        languages = st.multiselect("Language", sorted(codes), key="language", bind="query-params", width=360)
        chosen = MemeFilter(tuple(sources), tuple(splits), tuple(codes[name] for name in languages))
        chosen = _by_context(workspace, chosen)
        if with_score:
            lowest, highest = st.slider("Score", 0.0, 1.0, (0.0, 1.0), key="score", bind="query-params")
            chosen = replace(chosen, lowest_score=lowest, highest_score=highest)
        chosen = more(chosen) if more else chosen
    if chosen != MemeFilter():
        st.badge("Filtered", color="violet")
    return replace(chosen, text=text)


def _by_context(workspace: Workspace, chosen: MemeFilter) -> MemeFilter:
    # A chosen reason stays on offer when it is no longer among the common ones.
    kinds = dict.fromkeys([*memes.reason_kinds(workspace), *filter(str.isprintable, st.query_params.get_all("reason"))])
    reasons = st.multiselect("Reported for", sorted(filter(None, kinds)), key="reason", bind="query-params", width=360)
    author = st.text_input("Author", placeholder="The whole name or id", key="author", bind="query-params", width=360)
    return replace(chosen, reasons=tuple(reasons), author=author.strip())


def by_label(chosen: MemeFilter) -> MemeFilter:
    names = st.pills("Label", LABELS.values(), selection_mode="multi", key="label", bind="query-params")
    return replace(chosen, labels=tuple(label for label, name in LABELS.items() if name in names))


def meaning_pills(title: str, available: Collection[str], **options: Any) -> list[str]:
    """Asks which labels count, where they mean different things."""
    return st.pills(
        title, list(available), selection_mode="multi", format_func=lambda name: plain(name.capitalize()), **options
    )


def label_titles(workspace: Workspace, user: Person) -> dict[str, str]:
    """Each value that `labels` can take, with its title."""
    return LABEL_SETS | {name: f"Column {name}" for name in list_label_columns(workspace, user)}


def choose_labels(workspace: Workspace, user: Person, *, key: str) -> dict[str, Any]:
    """`labels` and `snapshot`, as the workflows take them."""
    titles = label_titles(workspace, user)
    options: dict[str, dict[str, Any]] = {title: {"labels": labels} for labels, title in titles.items()}
    options |= {f"Snapshot {each.name}": {"snapshot": each.name} for each in list_snapshots(workspace, user)}
    return options[st.selectbox("Labels", list(options), key=key, help=ABOUT_LABEL_SETS)]
