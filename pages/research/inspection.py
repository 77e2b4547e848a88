"""What a researcher sees under a meme: the choice of method, each member's score, the checks, and tags."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from model.explanation import DEFAULT_METHOD, METHODS
from pages import navigation
from pages.parts import html
from pages.parts.memes import show_caption, show_picture
from pages.parts.progress import explanation_of
from pages.parts.session import current_user, shown_errors
from workflows.audit import tags
from workflows.memes import MemeView
from workflows.permissions import Person
from workflows.workspace import Workspace

HOW_IT_WORKS = {
    "occlusion": "Takes away each word and region in turn, and scores the rest.",
    "integrated-gradients": "Adds up the gradients as the meme fades in from the baseline.",
    "shapley": "Adds words and regions in random orders, and averages what each brings. It is the slowest.",
}


def render(workspace: Workspace, user: Person, meme: MemeView) -> None:
    st.html(f"<style>{html.asset('styles/research.css')}</style>")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Inspect", anchor=False)
        about = {"meme": str(meme.key), "version": meme.version.name}
        if meme.version.folder and not meme.blind and not meme.quarantined:
            st.page_link(navigation.page("what-if"), label="What if…", icon=":material/science:", query_params=about)
    with st.container(horizontal=True, gap="medium"):
        method = _choose_method() if meme.prediction and meme.version.folder else None
        if not meme.quarantined:
            _edit_tags(workspace, user, meme)
    if method:
        _show_explanation(workspace, user, meme, method)


def _edit_tags(workspace: Workspace, user: Person, meme: MemeView) -> None:
    given = tags.of(workspace, user, meme.key)
    # The key follows the stored tags, so that the box never shows, or writes back, an older state.
    key = f"tags-{meme.key}-{given}"
    st.multiselect(
        "Tags",
        tags.names(workspace, user),
        given,
        key=key,
        accept_new_options=True,
        placeholder="Name the cause of an error, such as sarcasm",
        on_change=lambda: _store_tags(workspace, meme.key, given, st.session_state[key]),
    )


def _store_tags(workspace: Workspace, meme_key: int, before: list[str], after: list[str]) -> None:
    user = current_user()
    with shown_errors():
        for name in set(before) - set(after):
            tags.remove(workspace, user, name, meme_key=meme_key)
        for name in set(after) - set(before):
            tags.add(workspace, user, [meme_key], name)


def _choose_method() -> str:
    by_title = {title: method for method, title in METHODS.items()}
    title = st.segmented_control(
        "Method", list(by_title), default=METHODS[DEFAULT_METHOD], required=True, key="method", bind="query-params"
    )
    return by_title[title]


def _show_explanation(workspace: Workspace, user: Person, meme: MemeView, method: str) -> None:
    st.caption(HOW_IT_WORKS.get(method, ""))
    explanation = meme.explanation if method == DEFAULT_METHOD else explanation_of(workspace, user, meme, method)
    if explanation is None:
        return
    if method != DEFAULT_METHOD:
        picture, words = st.columns(2, gap="medium")
        with picture:
            show_picture(meme, explanation=explanation, height=300)
        with words:
            show_caption(meme.caption, explanation)
    _show_figures(explanation, meme.version.threshold)


def _show_figures(explanation: Mapping[str, Any], threshold: float) -> None:
    strongest = sorted(explanation["words"], key=lambda word: -abs(word["score"]))[:6]
    st.html(html.render("inspection.html", explanation=explanation, threshold=threshold, strongest=strongest))
