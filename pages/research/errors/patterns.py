"""The tabs that divide the memes: by slice, by word and by tag."""

from dataclasses import replace

import streamlit as st

from pages.parts import layout
from pages.parts.session import rerun_with
from pages.parts.text import counted
from pages.research.errors.address import FOCUS, here, in_url, look_at, names_of
from pages.research.errors.showing import download_link, show_focus, show_table
from workflows.audit import facets, slices, tags
from workflows.audit.curves import CELLS
from workflows.audit.focus import ALL, ERRORS, Focus
from workflows.audit.study import Study
from workflows.permissions import Person

WORST = "Worst slices"
_CHOICES = (ERRORS, "fn", "fp", ALL)
_CELL_OF = {title: cell for cell, (title, _, _) in CELLS.items()}
_TESTED = "Each rate is among one class, with its 95% interval. “Clear” allows for how many were tried."


def render_slices(study: Study, user: Person) -> None:
    names = [WORST, *(name for name in facets.facets(study.cases) if name != facets.TAG)]
    name = here().choice("by", names)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.selectbox("Slice by", names, label_visibility="collapsed", width=260, **in_url("by", name, clearing=FOCUS))
        about = _TESTED if name == WORST else "Brackets hold 95% intervals."
        st.caption(f"Click a row to see its memes. {about}", width="stretch")
        download_link(study, *(("worst-slices.csv",) if name == WORST else ("slices.csv", {"by": name})))
    if name != WORST:
        _show_facet(study, user, name, ERRORS)
    elif (worst := slices.worst(study)).empty:
        layout.empty(user, "No slice stands out", "None has more errors than the rest. Choose a way to slice above.")
    else:
        foci = [Focus(_CELL_OF[row.Errors], slice=(row.By, row.Slice)) for row in worst.itertuples()]
        show_table(worst, WORST, on_pick=lambda row: look_at(names_of(foci[row.name])))
        show_focus(study, user, here().focus if here().focus.slice else foci[0], cells=_CHOICES)


def _show_facet(study: Study, user: Person, name: str, cell: str) -> Focus:
    table, focus = slices.by_facet(study, name), here().focus
    show_table(table, name, on_pick=lambda row: look_at({"cell": cell, "facet": name, "slice": row.Slice}))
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
    table, focus = slices.marking_words(study), here().focus
    if table.empty:
        layout.empty(
            user, "No word stands out", "That takes a few errors that share a word. Try more memes, or Search."
        )
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"Words that come with more errors than chance gives. Click one to see its memes. {_TESTED}")
        download_link(study, "words.csv")
    show_table(table, "Words", on_pick=lambda row: look_at({"cell": _CELL_OF[row.Errors], "word": row.Word}))
    first = replace(focus, cell=_CELL_OF[table.Errors[0]], word=table.Word[0])
    show_focus(study, user, focus if focus.word else first, cells=_CHOICES)


def render_tags(study: Study, user: Person) -> None:
    if facets.TAG not in facets.facets(study.cases):
        advice = "Open a meme and name the cause of its error, or tag a whole gallery with “Tag or review”."
        layout.empty(user, "None of these memes has a tag", advice)
        return
    heading = st.container(horizontal=True, vertical_alignment="center")
    _, name = _show_facet(study, user, facets.TAG, ALL).slice or ("", "")
    with heading:
        st.caption("Your team's names for the causes of errors. Click one to see its memes.")
        with st.popover("Delete this tag", type="tertiary", icon=":material/delete:"):
            st.text(f"Take “{name}” off every meme, also outside this filter?")
            if st.button("Delete", type="primary"):
                rerun_with(f"Took the tag off {counted(tags.remove(study.cases.workspace, user, name), 'meme')}.")
        download_link(study, "slices.csv", {"by": facets.TAG})
