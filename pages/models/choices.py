"""Controls that the page's sections share."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import Field, fields
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from memeaudit.model.api.recipe import Recipe
from memeaudit.pages.parts.filters import meaning_pills
from memeaudit.pages.parts.progress import job_for, was_asked
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import plain
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.meanings import MeaningChoice
from memeaudit.workflows.evaluation import measuring
from memeaudit.workflows.memes import MemeFilter
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def choose_memes(workspace: Workspace, source: DeltaGenerator, split: DeltaGenerator, **labels: Any) -> MemeFilter:
    chosen = MemeFilter(
        sources=tuple(source.multiselect("Source", memes.source_names(workspace), placeholder="All")),
        splits=tuple(split.multiselect("Split", memes.split_names(workspace), placeholder="All")),
    )
    if (chosen := measuring.for_a_page(workspace, chosen, **labels)).from_key:
        st.caption(measuring.NEWEST_ONLY)
    return chosen


def ask_meanings(choice: MeaningChoice, *, key: str) -> list[str] | None:
    """Which labels are to count. None while a person has yet to say."""
    if not choice.question:
        return []
    chosen = meaning_pills("Count the labels that mean", choice.available, key=key, persist_state="page")
    if not chosen:
        st.info(plain(choice.question), icon=":material/info:")
    return chosen or None


def on_request(workspace: Workspace, need: Hashable, request: Callable[[], int]) -> dict[str, Any] | None:
    """The result of a job that reads every labelled meme, once the person has asked for it."""
    if not was_asked(need):
        note = st.empty()
        with note.container():
            st.caption("This workspace has many labelled memes, so this takes a while.")
            if not st.button("Work it out", icon=":material/calculate:"):
                return None
        note.empty()
    job = job_for(workspace, need, request)
    return job.result if job else None


def choose_settings(start: Recipe, names: Collection[str], *, key: str, columns: int = 1) -> dict[str, Any]:
    """A control for each named setting, made from the recipe's own description. Returns those that were changed."""
    settings = [setting for setting in fields(Recipe) if setting.name in names]
    values = {}
    for at in range(0, len(settings), columns):
        for column, setting in zip(st.columns(columns), settings[at : at + columns], strict=False):
            with column:
                values[setting.name] = _control(setting, getattr(start, setting.name), f"{key}-{setting.name}")
    return {name: value for name, value in values.items() if value != getattr(start, name)}


def _control(setting: Field[Any], value: Any, key: str) -> Any:
    title, meaning = setting.name.replace("_", " ").capitalize(), setting.metadata["help"]
    if choices := setting.metadata.get("choices"):
        return st.selectbox(title, choices, index=choices.index(value), key=key, help=meaning, persist_state="session")
    low, high = setting.metadata["range"]
    if setting.type is int:
        return st.number_input(title, low, high, value, key=key, help=meaning, persist_state="session")
    step = value if 0 < value < 0.1 else 0.1
    return st.number_input(
        title, float(low), float(high), float(value), step, format="%g", key=key, help=meaning, persist_state="session"
    )


def activate_button(workspace: Workspace, user: Person, name: str) -> None:
    if st.button(plain(f"Activate {name}"), type="primary", icon=":material/bolt:"):
        versions.activate(workspace, user, name)
        rerun_with(f"{name} is active. Undecided memes are scored again first; open cards stay as they are.")


def show_caveats(caveats: Sequence[str]) -> None:
    if caveats:
        st.warning("\n\n".join(map(plain, caveats)), icon=":material/warning:")


def show_table(rows: Sequence[Sequence[object]], header: Sequence[str] = ()) -> None:
    """A small table whose cells stay text."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    columns = {plain(name) or " ": [row[at] for row in cells] for at, name in enumerate(header)}
    st.table(columns or cells, border="horizontal", hide_index=True, hide_header=not header)
