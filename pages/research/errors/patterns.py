"""The tabs that divide the memes: by slice, by word and by tag."""

from dataclasses import replace

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import counted, plain
from memeaudit.pages.research.errors.url_state import FOCUS_PARAMS, bind_to_url, current_url, focus_params, open_gallery
from memeaudit.pages.research.errors.widgets import download_link, show_focus, show_table
from memeaudit.workflows.audit import facets, slices, tags
from memeaudit.workflows.audit.curves import CELLS
from memeaudit.workflows.audit.focus import ALL, ERRORS, Focus
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.permissions import Person

WORST = "Worst slices"
_CHOICES = (ERRORS, "fn", "fp", ALL)
_CELL_OF = {title: cell for cell, (title, _, _) in CELLS.items()}
_DELETED = "deleted-tag"
_TESTED = "Each rate is among one class, with its 95% interval. “Clear” allows for how many were tried."


def render_slices(study: Study, user: Person) -> None:
    names = [WORST, *(name for name in facets.facets(study.cases) if name != facets.TAG)]
    name = current_url().choice("by", names)
    with layout.row():
        st.selectbox(
            "Slice by", names, label_visibility="collapsed", width=260, **bind_to_url("by", name, clearing=FOCUS_PARAMS)
        )
        about = _TESTED if name == WORST else "Brackets hold 95% intervals."
        st.caption(f"Click a row to see its memes. {about}", width="stretch")
        download_link(study, *(("worst-slices.csv",) if name == WORST else ("slices.csv", {"by": name})))
    if name != WORST:
        _show_facet(study, user, name, ERRORS)
    elif (worst := slices.worst(study)).empty:
        layout.empty(user, "No slice stands out", "None has more errors than the rest. Choose a way to slice above.")
    else:
        foci = [Focus(_CELL_OF[row.Errors], slice=(row.By, row.Slice)) for row in worst.itertuples()]
        show_table(worst, WORST, on_pick=lambda row: open_gallery(focus_params(foci[row.name])))
        show_focus(study, user, current_url().focus if current_url().focus.slice else foci[0], cells=_CHOICES)


def _show_facet(study: Study, user: Person, name: str, cell: str) -> Focus:
    table, focus = slices.by_facet(study, name), current_url().focus
    show_table(table, name, on_pick=lambda row: open_gallery({"cell": cell, "facet": name, "slice": row.Slice}))
    if (more := len(facets.facets(study.cases)[name]) - len(table)) > 0:
        st.caption(f"{counted(more, 'smaller slice')} not shown.")
    if name == facets.CONFOUNDER:
        show_table(slices.pair_accuracy(study), "Pair accuracy")
        download_link(study, "pairs.csv")
    if not focus.slice or focus.slice[1] not in facets.facets(study.cases)[name]:
        focus = Focus(cell, slice=(name, table.Slice[0]))
    show_focus(study, user, focus, cells=_CHOICES)
    return focus


def render_words(study: Study, user: Person) -> None:
    table, focus = slices.marking_words(study), current_url().focus
    if table.empty:
        layout.empty(
            user, "No word stands out", "That takes a few errors that share a word. Try more memes, or Search."
        )
        return
    with layout.row():
        st.caption(f"Words that come with more errors than chance gives. Click one to see its memes. {_TESTED}")
        download_link(study, "words.csv")
    show_table(table, "Words", on_pick=lambda row: open_gallery({"cell": _CELL_OF[row.Errors], "word": row.Word}))
    first = replace(focus, cell=_CELL_OF[table.Errors[0]], word=table.Word[0])
    show_focus(study, user, focus if focus.word else first, cells=_CHOICES)


def render_tags(study: Study, user: Person) -> None:
    with st.container():
        _offer_undo(study, user)
    if facets.TAG not in facets.facets(study.cases):
        advice = "Open a meme and name the cause of its error, or tag a whole gallery with “Tag or review”."
        layout.empty(user, "None of these memes has a tag", advice)
        return
    heading = layout.row()
    _, name = _show_facet(study, user, facets.TAG, ALL).slice or ("", "")
    with heading:
        st.caption("Your team's names for the causes of errors. Click one to see its memes.")
        with st.popover("Delete this tag", type="tertiary", icon=":material/delete:", key=f"delete-tag-box-{name}"):
            st.text(f"Take “{name}” off every meme, also outside this filter?")
            if layout.destructive_button("Delete", action="delete-tag", target=name, type="primary"):
                st.session_state[_DELETED] = (name, tags.remove(study.cases.workspace, user, name))
                st.rerun()
        download_link(study, "slices.csv", {"by": facets.TAG})


def _offer_undo(study: Study, user: Person) -> None:
    if _DELETED not in st.session_state:
        return
    name, keys = st.session_state[_DELETED]
    with layout.row(border=True):
        st.markdown(plain(f"Took the tag “{name}” off {counted(len(keys), 'meme')}."), width="content")
        if st.button("Undo", icon=":material/undo:", key=f"restore-tag-{name}"):
            tags.add(study.cases.workspace, user, keys, name)
            del st.session_state[_DELETED]
            rerun_with(f"The tag “{name}” is back.")
