"""What the tabs of the Errors page share: galleries, tables that open them, and download links."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.memes import show_gallery
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import counted, plain
from memeaudit.pages.research.errors.url_state import download_url, focus_params, update_url
from memeaudit.workflows import memes
from memeaudit.workflows.audit import focus as audit_focus
from memeaudit.workflows.audit import tags
from memeaudit.workflows.audit.curves import CELLS
from memeaudit.workflows.audit.focus import ALL, ERRORS, Focus
from memeaudit.workflows.audit.rates import readable
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import referrals

TILES = 24
CELL_TITLES = {ERRORS: "Errors", ALL: "All memes"} | {cell: title for cell, (title, _, _) in CELLS.items()}
# The half row shows that the table scrolls.
_ROW_HEIGHT, _ROWS_SHOWN = 30, 6.5


def download_link(study: Study, file: str, params: dict[str, Any] | None = None, *, label: str = "CSV") -> None:
    st.link_button(label, download_url(study, file, params), icon=":material/download:", type="tertiary")


def show_table(table: pd.DataFrame, name: str, *, on_pick: Callable[[Any], None] | None = None) -> None:
    """A click anywhere in a row calls `on_pick` with that row."""
    key = f"errors-table-{name}"

    def picked() -> None:
        if on_pick and (cells := st.session_state[key].selection.cells):
            on_pick(table.iloc[cells[0][0]])

    st.dataframe(
        readable(table),
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height=round(_ROW_HEIGHT * (_ROWS_SHOWN + 1)) if on_pick and len(table) > _ROWS_SHOWN else "content",
        key=key,
        on_select=picked if on_pick else "ignore",
        selection_mode="single-cell",
        alt=name,
    )


def show_focus(study: Study, user: Person, focus: Focus, *, cells: Sequence[str] = ()) -> None:
    """The gallery of a focus. `cells` are offered to choose from."""
    about = [] if cells else [CELL_TITLES.get(focus.cell, CELL_TITLES[ALL])]
    about += [f"scored {focus.band[0]:.3f} to {focus.band[1]:.3f}"] if focus.band else []
    about += [" · ".join(focus.slice)] if focus.slice else []
    about += [f"With “{focus.word}”"] if focus.word else []

    def choose_cell() -> None:
        st.session_state["errors-cell"] = focus.cell if focus.cell in cells else None
        layout.switch(
            "Which memes",
            {cell: CELL_TITLES[cell] for cell in cells},
            key="errors-cell",
            on_change=lambda: update_url(focus_params(replace(focus, cell=st.session_state["errors-cell"]))),
        )

    keys = audit_focus.keys_in(study, focus)
    show_memes(
        study, user, " ".join(about), keys, ("memes.csv", focus_params(focus)), more=choose_cell if cells else None
    )


def show_memes(
    study: Study,
    user: Person,
    title: str,
    keys: Sequence[int],
    download: tuple[str, dict[str, Any]],
    *,
    notes: Mapping[int, str] | None = None,
    more: Callable[[], object] | None = None,
) -> None:
    """A gallery with what can be done to all of its memes. `more` adds controls."""
    with layout.row(plain(f"{title} ({len(keys):,})")):
        if more:
            more()
        if keys:
            _offer_actions(study, user, keys)
            download_link(study, *download)
    if not keys:
        st.caption("No meme is here. Choose another part, or move the threshold.")
        return
    paged = layout.paged(lambda: len(keys), TILES, key=f"errors-page-{hash(tuple(keys))}")
    with paged as offset, st.container(key="errors-gallery"):
        version = study.version.name
        shown = memes.view_many(study.cases.workspace, user, keys[offset : offset + TILES], version_name=version)
        folds = {meme.key: f"Out of fold · {meme.name}" for meme in shown if meme.key in study.cases.out_of_fold}
        show_gallery([_as_studied(study, meme) for meme in shown], notes=folds | dict(notes or {}), version=version)


def _as_studied(study: Study, meme: MemeView) -> MemeView:
    """With the label and the score that put it into this gallery."""
    if (place := study.cases.place_of.get(meme.key)) is None or meme.prediction is None:
        return meme
    prediction = type(meme.prediction)(proba=float(study.cases.scores[place]))
    return replace(meme, prediction=prediction, label=int(study.cases.hateful[place]))


def _offer_actions(study: Study, user: Person, keys: Sequence[int]) -> None:
    workspace, these = study.cases.workspace, counted(len(keys), "meme")
    with st.popover("Tag or review", icon=":material/sell:"), shown_errors():
        with st.form("errors-tag-all", border=False, clear_on_submit=True):
            name = st.text_input("Tag", placeholder="The cause, such as sarcasm", width=300)
            if st.form_submit_button(f"Tag {these}"):
                rerun_with(f"Tagged {counted(tags.add(workspace, user, keys, name), 'meme')}.")
        offer_review(study, user, keys, f"Send {these} to review")


def offer_review(study: Study, user: Person, keys: Sequence[int], label: str) -> None:
    if st.button(label, icon=":material/gavel:"):
        sent = referrals.send_back(study.cases.workspace, user, keys)
        rerun_with(f"Sent {counted(sent, 'meme')} to review." if sent else "They are already waiting for review.")
