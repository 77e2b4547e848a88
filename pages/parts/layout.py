"""The frame that every page has."""

from collections.abc import Callable

import streamlit as st

from pages import navigation
from workflows.permissions import Person


def heading(title: str, about: str) -> None:
    st.title(title, anchor=False)
    st.caption(about)


def empty(user: Person, title: str, advice: str, *, go_to: str | None = None) -> None:
    """What a page shows when it has nothing to show. `go_to` is the path of the page that changes that."""
    with st.container(border=True, horizontal_alignment="center", key=f"empty-{title}"):
        st.subheader(title, anchor=False, text_alignment="center")
        st.caption(advice, text_alignment="center")
        if go_to and navigation.may_open(user, go_to):
            st.page_link(navigation.page(go_to), label=f"Go to {navigation.PAGES[go_to].title}")


def no_memes(user: Person) -> None:
    may_import = navigation.may_open(user, "import")
    advice = "Import a data set or a folder of pictures." if may_import else "Ask a lead to import some."
    empty(user, "No memes yet", advice, go_to="import")


def paged(show: Callable[[int], object], count: Callable[[], int], size: int, *, key: str) -> int:
    """Draw the chosen page of a long list with `show(offset)`, and only then count the list. Returns its length."""
    page = st.session_state.get(key, 1)
    with st.container():
        show((page - 1) * size)
    total = count()
    if (pages := -(-total // size)) > 1:
        st.pagination(pages, key=key)
    if page > max(pages, 1):  # The list has shrunk.
        st.session_state.pop(key, None)
        st.rerun()
    return total


def pager(total: int, size: int, *, key: str) -> int:
    """Draw page numbers if `total` items need them, and return the offset of the chosen page."""
    pages = -(-total // size)
    return (st.pagination(pages, key=f"{key}-{pages}") - 1) * size if pages > 1 else 0
