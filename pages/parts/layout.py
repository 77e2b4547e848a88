"""The headings, rows, forms and lists that pages are made of."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from memeaudit.pages import navigation
from memeaudit.pages.parts.session import shown_errors
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_DOUBLE_CLICK_SECONDS = 0.8
_WAYS_IN = {
    "import": (
        "Bring files",
        "Upload pictures, a table or a downloaded data set. Captions are read for you.",
    ),
    "platforms": ("Connect a platform", "Have reported posts arrive by themselves, and your verdicts go back."),
    "models": ("Audit a model", "Add a model of your own. Then import labelled memes, and study where it goes wrong."),
}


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
    if not (ways := [path for path in _WAYS_IN if navigation.may_open(user, path)]):
        empty(user, "No memes yet", "Ask a lead to import some.")
        return
    st.subheader("No memes yet", anchor=False)
    st.caption("Choose a way in. To look around first, run `memeaudit demo`.")
    for place, path in zip(st.columns(len(_WAYS_IN), border=True), ways, strict=False):
        title, about = _WAYS_IN[path]
        place.markdown(f"**{title}**\n\n{about}")
        tab = {"tab": "Servers"} if path == "models" else None
        place.page_link(navigation.page(path), label=f"Go to {navigation.PAGES[path].title}", query_params=tab)


def row(title: str | None = None, **options: Any) -> DeltaGenerator:
    """A line of controls, after a subheading if it has a `title`."""
    line = st.container(horizontal=True, vertical_alignment="center", **options)
    if title:
        line.subheader(title, anchor=False)
    return line


@contextmanager
def form(key: str, title: str, **options: Any) -> Iterator[None]:
    """A form under a subheading, which shows its own errors."""
    with st.form(key, **options), shown_errors():
        st.subheader(title, anchor=False)
        yield


def switch[T](label: str, options: Sequence[T] | Mapping[T, str], **widget: Any) -> T:
    """A line of buttons of which one is always chosen. A mapping gives each option's title."""
    title = options.__getitem__ if isinstance(options, Mapping) else None
    return st.segmented_control(
        label, list(options), format_func=title, required=True, label_visibility="collapsed", **widget
    )


def destructive_button(label: str, *, action: str, target: str, **options: Any) -> bool:
    """A button that acts once, and only on the `target` that it was drawn for.

    The same `action`'s button for the next target takes its place, where a double click would hit that too.
    """
    if not st.button(label, key=f"{action}-{target}", **options):
        return False
    if time.monotonic() < st.session_state.get(f"not-before-{action}", 0):
        return False
    st.session_state[f"not-before-{action}"] = time.monotonic() + _DOUBLE_CLICK_SECONDS
    return True


def listing[T](
    workspace: Workspace,
    user: Person,
    title: str,
    items: Sequence[T],
    show: Callable[[Workspace, Person, T], None],
    *,
    if_empty: tuple[str, str],
) -> None:
    """A framed list, in which one item's error leaves the others standing."""
    if not items:
        empty(user, *if_empty)
        return
    with st.container(border=True):
        st.subheader(title, anchor=False)
        for item in items:
            with shown_errors():
                show(workspace, user, item)


def delivery_badge(state: str) -> None:
    st.badge(state.capitalize(), color="green" if state == "active" else "red" if state == "failing" else "gray")


def grid[T](items: Sequence[T], columns: int) -> Iterator[tuple[DeltaGenerator, T]]:
    """Each item with its cell, row by row."""
    for start in range(0, len(items), columns):
        yield from zip(st.columns(columns), items[start : start + columns], strict=False)


@contextmanager
def paged(count: Callable[[], int], size: int, *, key: str, in_url: str = "page") -> Iterator[int]:
    """Gives the offset of the page to draw. The list is counted only after that, as a long one takes a while.

    The page's number is in the URL. `key` stands for what the list holds, and another list starts at its first page.
    """
    last_list = f"paged-{st.context.url}-{in_url}"
    if st.session_state.get(last_list, key) != key:
        st.query_params.pop(in_url, None)
    st.session_state[last_list] = key
    asked = st.query_params.get(in_url, "")
    page = max(int(asked), 1) if asked.isdecimal() and len(asked) < 8 else 1
    with st.container():
        yield (page - 1) * size
    pages = max(-(-count() // size), 1)
    if page > pages:  # The list has shrunk.
        st.query_params[in_url] = str(pages)
        st.rerun()
    if pages > 1:
        st.session_state[key] = page
        st.pagination(pages, key=key, on_change=lambda: st.query_params.update({in_url: st.session_state[key]}))
