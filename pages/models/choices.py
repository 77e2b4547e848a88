"""Controls that the page's sections share."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import Field, fields
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.parts.progress import follow_job, job_for, was_asked
from pages.parts.session import rerun_with
from pages.parts.text import counted, plain
from workflows import memes, versions
from workflows.background import jobs
from workflows.export.snapshots import CURRENT, IMPORTED, list_snapshots
from workflows.memes import MemeFilter
from workflows.permissions import Person
from workflows.retrain import evaluation
from workflows.retrain.runs import Recipe
from workflows.workspace import Workspace


def choose_labels(workspace: Workspace, user: Person, *, key: str) -> dict[str, Any]:
    """`labels` and `snapshot`, as the workflows take them."""
    options: dict[str, dict[str, Any]] = {"Current": {"labels": CURRENT}, "As imported": {"labels": IMPORTED}}
    options |= {f"Snapshot {each.name}": {"snapshot": each.name} for each in list_snapshots(workspace, user)}
    meaning = "Current labels include your team's decisions."
    return options[st.selectbox("Labels", list(options), key=key, help=meaning)]


def choose_memes(workspace: Workspace, source: DeltaGenerator, split: DeltaGenerator, **labels: Any) -> MemeFilter:
    chosen = MemeFilter(
        sources=tuple(source.multiselect("Source", memes.source_names(workspace), placeholder="All")),
        splits=tuple(split.multiselect("Split", memes.split_names(workspace), placeholder="All")),
    )
    if (chosen := evaluation.for_a_page(workspace, chosen, **labels)).from_key:
        st.caption(evaluation.NEWEST_ONLY)
    return chosen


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
        return st.selectbox(title, choices, index=choices.index(value), key=key, help=meaning)
    low, high = setting.metadata["range"]
    if setting.type is int:
        return st.number_input(title, low, high, value, key=key, help=meaning)
    step = value if 0 < value < 0.1 else 0.1
    return st.number_input(title, float(low), float(high), float(value), step, format="%g", key=key, help=meaning)


def activate_button(workspace: Workspace, user: Person, name: str) -> None:
    if st.button(plain(f"Activate {name}"), type="primary", icon=":material/bolt:"):
        versions.activate(workspace, user, name)
        rerun_with(f"{name} is active. Undecided memes are scored again first; open cards stay as they are.")


def offer_scoring(workspace: Workspace, user: Person, unscored: dict[str, list[int]], *, key: str) -> bool:
    """Offer to score what a section lacks, and follow that job. True while it runs."""
    asked = {name: keys for name, keys in unscored.items() if keys and versions.find(workspace, name).folder}
    state = f"{key}-scoring-{sorted(unscored)}"
    job = next(
        (job for job in jobs.recent(workspace, evaluation.scores_job) if job.key == st.session_state.get(state)), None
    )
    if job and (done := follow_job(workspace, job.key)):
        for cause, count in (done.result or {})["not_scored"].items():
            st.warning(plain(f"{counted(count, 'meme')} got no score. {cause}"))
    if job and job.state in jobs.UNFINISHED:
        return True
    count = len({meme for keys in asked.values() for meme in keys})
    if count and st.button(f"Score {counted(count, 'more meme')}", key=f"{key}-score", icon=":material/play_arrow:"):
        st.session_state[state] = evaluation.request_scores(workspace, user, asked)
        st.rerun()
    return False


def show_table(rows: Sequence[Sequence[object]], header: Sequence[str] = ()) -> None:
    """A small table whose cells stay text."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    columns = {plain(name) or " ": [row[at] for row in cells] for at, name in enumerate(header)}
    st.table(columns or cells, border="horizontal", hide_index=True, hide_header=not header)


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
