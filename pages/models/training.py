"""What a run will use, and its settings."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import streamlit as st

from model.recipe import ATTENTION_DROPOUTS, NO_CATEGORIES, PRESETS, SWITCHES, Recipe
from pages.models import running
from pages.models.choices import choose_settings, on_request, show_table
from pages.parts.filters import choose_labels
from pages.parts.layout import empty
from pages.parts.session import shown_errors
from pages.parts.text import counted, plain
from workflows import memes, versions
from workflows.permissions import Person
from workflows.retrain import auxiliary, evaluation, outlines
from workflows.retrain.categories import category_columns
from workflows.retrain.runs import Order
from workflows.workspace import Workspace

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
_VARIANTS = (*SWITCHES, "picture_encoder", "fusion_weight", "warm_up_epochs", "auxiliary_weight", *ATTENTION_DROPOUTS)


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
        outline = _outline(workspace, user, order)
        if "data" in outline:
            show_data(outline["data"])
        if obstacle := outline.get("obstacle"):
            st.info(plain(obstacle), icon=":material/info:")
        elif base := outline.get("base"):
            st.caption(plain(f"The new version builds on {base}. Nothing changes until you activate it."))
        blocked = bool(obstacle) or running.under_way(workspace)
        if st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=blocked):
            running.start(workspace, user, order)


def _outline(workspace: Workspace, user: Person, order: Order) -> dict[str, Any]:
    if not evaluation.outgrows_a_page(workspace):
        return outlines.of_run(workspace, user, order)
    return on_request(workspace, ("outline", repr(order)), lambda: outlines.request_run(workspace, user, order)) or {}


def _order(workspace: Workspace, user: Person) -> Order:
    left, right = st.columns(2)
    preset = left.selectbox("Preset", list(PRESETS), help="The paper's values take far longer than the default.")
    with right:
        changed = choose_settings(PRESETS[preset], ["family"], key=preset)
        st.caption(_FAMILIES[changed.get("family", PRESETS[preset].family)])
    left, right = st.columns(2)
    with left:
        labels = choose_labels(workspace, user, key="training-labels")
    with right:
        base = _choose_base(workspace)
    name = left.text_input("Name", placeholder="v1, v2 and so on").strip()
    meaning = "Also learn to suggest one: the groups or attacks that moderators tick, or an imported column."
    categories = right.selectbox("Categories", [NO_CATEGORIES, *category_columns(workspace, user)], help=meaning)
    if categories != NO_CATEGORIES:
        changed["categories"] = categories
    with (variants := st.expander("The papers' variants")):
        changed |= choose_settings(PRESETS[preset], _VARIANTS, key=preset, columns=3)
    with st.expander("All settings"):
        others = [
            setting.name for setting in fields(Recipe) if setting.name not in ("family", "categories", *_VARIANTS)
        ]
        changed |= choose_settings(PRESETS[preset], others, key=preset, columns=3)
    # Last, since a refused table ends the page's run, and controls that are not drawn forget their values.
    with variants:
        texts = _auxiliary_texts()
    return Order(changed, preset, name or None, **labels, **base, auxiliary=texts)


def _auxiliary_texts() -> Sequence[Sequence[Any]]:
    meaning = "A table with a column of texts and a column of classes, such as target groups or emotions."
    file = st.file_uploader("Auxiliary text task", list(auxiliary.TABLE_SUFFIXES), help=meaning)
    if not file:
        return ()
    column = st.text_input("Its column of classes", "label")
    # A large table is read once, and not whenever another setting changes.
    if st.session_state.get("auxiliary-of") != (file.file_id, column):
        st.session_state["auxiliary"] = auxiliary.read_uploaded(file.name, file.getvalue(), column)
        st.session_state["auxiliary-of"] = (file.file_id, column)
    st.caption(f"{counted(len(st.session_state['auxiliary']), 'text')} will be used.")
    return st.session_state["auxiliary"]


def _choose_base(workspace: Workspace) -> dict[str, Any]:
    names = {version.key: version.name for version in versions.list_versions(workspace) if version.folder}
    titles = {_AUTOMATIC: "Automatic", **names, _NOTHING: "Nothing (from scratch)"}
    meaning = "Automatic is the starter, or the imported checkpoints if you score with those."
    key = st.selectbox("Build on", list(titles), format_func=titles.__getitem__, help=meaning)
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
    if summary["parts"]:
        rows = [
            (part["source"], part["split"] or "none", f"{part['hateful']:,}", f"{part['not_hateful']:,}")
            for part in summary["parts"]
        ]
        show_table(rows, ("Source", "Split", "Hateful", "Not hateful"))
    if categories := summary.get("categories"):
        show_table([(name, counted(count, "meme")) for name, count in categories.items()], ("Category", ""))
    if summary["left_out"]:
        show_table([(why, counted(count, "meme")) for why, count in summary["left_out"].items()], ("Left out", ""))
