"""What a run will use, and its settings."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import streamlit as st

from memeaudit.formats.datasets.columns import HATE
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.recipe import NO_CATEGORIES, PRESETS, SETTING_GROUPS
from memeaudit.pages.models import run_progress
from memeaudit.pages.models.choices import choose_settings, on_request, show_table
from memeaudit.pages.parts.filters import choose_labels, meaning_pills
from memeaudit.pages.parts.layout import empty
from memeaudit.pages.parts.session import shown_errors
from memeaudit.pages.parts.text import counted, plain
from memeaudit.workflows import memes
from memeaudit.workflows.datasets.categories import category_columns
from memeaudit.workflows.evaluation import formatting, measuring
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.retrain import auxiliary, previews
from memeaudit.workflows.retrain.planning import TrainingRequest
from memeaudit.workflows.second_opinion import choice
from memeaudit.workflows.workspace import Workspace

_AUTOMATIC, _NOTHING = 0, -1
_FAMILIES = {
    "uniter": "Words and picture regions in one stream of attention.",
    "two-stream": "Words and picture regions in separate streams that attend to each other.",
    "concat": "A BiLSTM's text vector beside the picture's vector.",
    "auto-fusion": "A BiLSTM's text vector and the picture's, fused by an autoencoder.",
    "gan-fusion": "A BiLSTM's text vector and the picture's, fused adversarially.",
    "text-only": "A baseline that sees no picture.",
    "picture-only": "A baseline that reads no text, other than what is printed in the picture.",
}


def render(workspace: Workspace, user: Person) -> None:
    if not memes.any_exist(workspace):
        advice = "Import labelled memes, or import any memes and review some. Then train on those labels here."
        empty(user, "Nothing to train on yet", advice, go_to="import")
        return
    data, settings = st.columns(2, gap="large")
    data.subheader("What the run will use", anchor=False)
    # A refused setting is explained in place of the data, where it shows without scrolling.
    with data, shown_errors():
        with settings:
            st.subheader("Settings", anchor=False)
            order = _order(workspace, user)
        order, outline = _with_meanings(workspace, user, order)
        if "data" in outline:
            show_data(outline["data"])
        if obstacle := outline.get("obstacle"):
            st.info(plain(obstacle), icon=":material/info:")
        elif base := outline.get("base"):
            st.caption(plain(f"The new version builds on {base}. Nothing changes until you activate it."))
        blocked = bool(obstacle) or run_progress.under_way(workspace)
        if st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=blocked):
            st.session_state["training-started"] = True
            run_progress.start(workspace, user, order)


def _kept(name: str) -> dict[str, Any]:
    """The arguments of a control that keeps its value while another tab or page is open."""
    return {"key": f"training-{name}", "persist_state": "session"}


def _with_meanings(
    workspace: Workspace, user: Person, order: TrainingRequest
) -> tuple[TrainingRequest, dict[str, Any]]:
    """Ask which labels to learn from, where they mean different things. Gives the order and its outline."""
    outline = _outline(workspace, user, order)
    if counts := outline.get("meanings"):
        chosen = meaning_pills(
            "Learn from the labels that mean",
            counts,
            help="Your team's decisions mean hate. With several meanings, the model learns to flag any of them.",
            **_kept("meanings"),
        )
        if not chosen:
            return order, {"obstacle": outline["obstacle"]}
        order = replace(order, meanings=chosen)
        outline = _outline(workspace, user, order)
    return order, outline


def _outline(workspace: Workspace, user: Person, order: TrainingRequest) -> dict[str, Any]:
    if not measuring.outgrows_a_page(workspace):
        return previews.of_run(workspace, user, order)
    return on_request(workspace, ("outline", repr(order)), lambda: previews.request_run(workspace, user, order)) or {}


def _order(workspace: Workspace, user: Person) -> TrainingRequest:
    left, right = st.columns(2)
    preset = left.selectbox(
        "Preset", list(PRESETS), help="The paper's values take far longer than the default.", **_kept("preset")
    )
    with right:
        changed = choose_settings(PRESETS[preset], ["family"], key=preset)
        st.caption(_FAMILIES[changed.get("family", PRESETS[preset].family)])
    left, right = st.columns(2)
    with left:
        labels = _choose_labels(workspace, user)
    with right:
        base = _choose_base(workspace)
    if st.session_state.pop("training-started", False):
        st.session_state["training-name"] = ""  # The run has taken it.
    name = left.text_input("Name", placeholder="v1, v2 and so on", **_kept("name")).strip()
    meaning = "Also learn to suggest one: the groups or attacks that moderators tick, or an imported column."
    categories = right.selectbox(
        "Categories", [NO_CATEGORIES, *category_columns(workspace, user)], help=meaning, **_kept("categories")
    )
    if categories != NO_CATEGORIES:
        changed["categories"] = categories
    teacher = choice.find(workspace)
    taught = teacher is not None and st.checkbox(
        plain(f"Also learn from the second opinions of {teacher.name}"),
        help="Its answers on undecided memes are marked as model-labelled. No figure or calibration counts them.",
        **_kept("second-opinions"),
    )
    with st.expander("All settings"):
        for title, group in SETTING_GROUPS.items():
            st.markdown(f"**{title}**")
            names = {setting.name for setting in fields(group)} - {"family", "categories"}
            changed |= choose_settings(PRESETS[preset], names, key=preset, columns=3)
    # Last, since a refused table ends the page's run.
    with st.expander("Auxiliary text task"):
        texts = _auxiliary_texts()
    return TrainingRequest(changed, preset, name or None, **labels, **base, auxiliary=texts, second_opinions=taught)


def _choose_labels(workspace: Workspace, user: Person) -> dict[str, Any]:
    state, key = st.session_state, "training-labels"
    if key not in state and f"{key}-kept" in state:
        state[key] = state[f"{key}-kept"]
    labels = choose_labels(workspace, user, key=key)
    state[f"{key}-kept"] = state[key]
    return labels


def _auxiliary_texts() -> Sequence[Sequence[Any]]:
    state = st.session_state
    # An uploader forgets its file when it is not drawn, so the file is kept apart from it.
    if not (file := state.get("auxiliary-file")):
        st.file_uploader(
            "Table of labelled texts",
            list(auxiliary.TABLE_SUFFIXES),
            help="A table with a column of texts and a column of classes, such as target groups or emotions.",
            key="auxiliary-upload",
            on_change=lambda: state.update({"auxiliary-file": state["auxiliary-upload"]}),
        )
        return ()
    st.button(plain(f"Remove {file.name}"), icon=":material/close:", on_click=state.pop, args=("auxiliary-file", None))
    column = st.text_input("Its column of classes", "label", **_kept("auxiliary-column"))
    # A large table is read once, and not whenever another setting changes.
    if state.get("auxiliary-of") != (file.file_id, column):
        state["auxiliary"] = auxiliary.read_uploaded(file.name, file.getvalue(), column)
        state["auxiliary-of"] = (file.file_id, column)
    st.caption(f"{counted(len(state['auxiliary']), 'text')} will be used.")
    return state["auxiliary"]


def _choose_base(workspace: Workspace) -> dict[str, Any]:
    names = {
        version.key: version.name for version in versions.list_versions(workspace) if version.can(Ability.RETRAINING)
    }
    titles = {_AUTOMATIC: "Automatic", **names, _NOTHING: "Nothing (from scratch)"}
    meaning = "Automatic is the starter, or the imported checkpoints if you score with those."
    key = st.selectbox("Build on", list(titles), format_func=titles.__getitem__, help=meaning, **_kept("base"))
    return {"base": names.get(key), "from_scratch": key == _NOTHING}


def show_data(summary: dict[str, Any]) -> None:
    totals = {
        "Memes": summary["memes"],
        "Hateful": summary["hateful"],
        "Not hateful": summary["memes"] - summary["hateful"],
        "Confirmed pairs": summary["pairs"],
    }
    for column, (title, total) in zip(st.columns(len(totals)), totals.items(), strict=True):
        column.metric(title, f"{total:,}")
    if (meanings := summary.get("meanings")) and meanings != [HATE]:
        st.caption(plain(f"Here “hateful” stands for {' or '.join(meanings)}."))
    if summary["parts"]:
        rows = [
            (part["source"], part["split"] or "none", f"{part['hateful']:,}", f"{part['not_hateful']:,}")
            for part in summary["parts"]
        ]
        show_table(rows, ("Source", "Split", "Hateful", "Not hateful"))
    if taught := formatting.model_labelled(summary):
        st.caption(plain(f"Model-labelled, besides those: {taught}."))
    if categories := summary.get("categories"):
        show_table([(name, counted(count, "meme")) for name, count in categories.items()], ("Category", ""))
    if summary["left_out"]:
        show_table([(why, counted(count, "meme")) for why, count in summary["left_out"].items()], ("Left out", ""))
